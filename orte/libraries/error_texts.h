/* What a rank's stderr says about how the rank is failing. The texts are those of CPython 3, Gloo,
 * NCCL, Open MPI, the C++ and Rust runtimes, and strerror in English. A wrong guess changes only
 * which rank of a job that has already failed is named.
 * Tests: the unit tests of blame, and the system tests of blame */
#pragma once

#include "opal/util/wire.h"

/* From the least telling to the most. */
typedef enum {
    SAYS_NOTHING,   /* a word such as "error" is not enough, as healthy ranks log it too */
    SAYS_EXCEPTION, /* starts a language's report of an exception */
    SAYS_PEER_GONE, /* tells of a closed connection, so some other rank may have failed before */
} error_text_t;

error_text_t error_text_classify(span_t output);
