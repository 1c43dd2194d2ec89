#pragma once

#include "opal/util/wire.h"

typedef struct {
    const char *name;
    /* A decoder of bytes, with something that makes a valid input for it; or else a parser of text,
     * whose samples are in corpus/NAME. */
    void (*decode)(unpacker_t *in);
    void (*seed)(packer_t *out);
    void (*parse)(char *text);
} target_t;

extern const target_t decoders[], parsers[];
