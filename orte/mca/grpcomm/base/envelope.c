#include "orte/mca/grpcomm/base/envelope.h"

void grpcomm_group_pack(packer_t *out, const grpcomm_group_t *group)
{
    pack_raw(out, group->digest, sizeof group->digest);
    pack_u32(out, group->scope);
}

void grpcomm_group_unpack(unpacker_t *in, grpcomm_group_t *group)
{
    unpack_raw(in, group->digest, sizeof group->digest);
    group->scope = unpack_u32(in);
}

void grpcomm_envelope_pack(packer_t *out, const grpcomm_envelope_t *envelope)
{
    grpcomm_group_pack(out, &envelope->group);
    pack_raw(out, envelope->terms.algorithm, sizeof envelope->terms.algorithm);
    pack_u32(out, envelope->terms.operation);
    pack_u32(out, envelope->terms.size);
    pack_u32(out, envelope->terms.root);
    pack_u64(out, envelope->sequence);
    pack_u32(out, envelope->from);
    pack_u32(out, envelope->step);
    pack_u32(out, envelope->depth);
}

void grpcomm_envelope_unpack(unpacker_t *in, grpcomm_envelope_t *envelope)
{
    grpcomm_terms_t *terms = &envelope->terms;
    grpcomm_group_unpack(in, &envelope->group);
    unpack_raw(in, terms->algorithm, sizeof terms->algorithm);
    terms->algorithm[sizeof terms->algorithm - 1] = '\0';
    terms->operation = unpack_below(in, GRPCOMM_OPERATIONS);
    terms->size = unpack_u32(in);
    terms->root = unpack_below(in, terms->size);
    envelope->sequence = unpack_u64(in);
    envelope->from = unpack_below(in, terms->size);
    envelope->step = unpack_u32(in);
    envelope->depth = unpack_u32(in);
}

const char *grpcomm_operation_name(grpcomm_operation_t operation)
{
    static const char *const names[] = {"allgather", "barrier", "xcast"};
    return names[operation];
}
