#include "orte/features/attach/attach.h"

static void code_attach(codec_t *codec, message_t *message)
{
    attach_t *attach = message_payload(codec, message, sizeof *attach);
    code_u32(codec, &attach->rank);
    code_text(codec, &attach->terminal);
    code_u32(codec, &attach->rows);
    code_u32(codec, &attach->columns);
    code_u32(codec, &attach->session);
    code_u32(codec, &attach->job_number);
}

ATTACH_MESSAGES(DEFINE_MESSAGE)
