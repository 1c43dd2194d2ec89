#include "orte/proto/envelope.h"

void code_group(codec_t *codec, grpcomm_group_t *group)
{
    code_raw(codec, group->digest, sizeof group->digest);
    code_u32(codec, &group->scope);
}

void code_envelope(codec_t *codec, grpcomm_envelope_t *envelope)
{
    grpcomm_terms_t *terms = &envelope->terms;
    code_group(codec, &envelope->group);
    code_raw(codec, terms->algorithm, sizeof terms->algorithm);
    codec->in.failed |= terms->algorithm[sizeof terms->algorithm - 1] != '\0';
    code_below(codec, &terms->operation, GRPCOMM_OPERATIONS);
    code_u32(codec, &terms->size);
    code_below(codec, &terms->root, terms->size);
    code_u64(codec, &envelope->sequence);
    code_below(codec, &envelope->from, terms->size);
    code_u32(codec, &envelope->step);
    code_u32(codec, &envelope->depth);
    code_u64(codec, &envelope->note);
}

const char *grpcomm_operation_name(grpcomm_operation_t operation)
{
    static const char *const names[] = {"allgather", "barrier", "xcast"};
    return names[operation];
}
