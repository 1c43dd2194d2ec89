#include "orte/features/jax/jax.h"

static void code_options(codec_t *codec, void *options)
{
    code_required_string(codec, &((jax_options_t *) options)->uri);
}

FEATURE(jax, .options = PAYLOAD(jax_options_t, code_options))
