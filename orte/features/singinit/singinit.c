#include "orte/features/singinit/singinit.h"

static void code_singleton(codec_t *codec, void *singleton)
{
    code_int(codec, &((singleton_t *) singleton)->pid);
}

FEATURE(singinit, .options = PAYLOAD(singleton_t, code_singleton))
