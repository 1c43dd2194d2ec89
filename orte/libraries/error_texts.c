#include "orte/libraries/error_texts.h"

#include <ctype.h>

#include "opal/util/mem.h"

/* A rank that fails writes little after its report, and a flood of output must stay cheap. */
enum { EXAMINED_BYTES = 16 << 10 };

/* The most telling come first. */
static const struct {
    const char *words;
    error_text_t meaning;
} signs[] = {
    {"connection reset", SAYS_PEER_GONE},
    {"connection closed", SAYS_PEER_GONE},
    {"connectionerror", SAYS_PEER_GONE},
    {"broken pipe", SAYS_PEER_GONE},
    {"socket closed", SAYS_PEER_GONE},
    {"remote process exited", SAYS_PEER_GONE},
    {"traceback (most recent call last)", SAYS_EXCEPTION},
    {"terminate called", SAYS_EXCEPTION},
    {"panicked at", SAYS_EXCEPTION},
};

error_text_t error_text_classify(span_t output)
{
    char end[EXAMINED_BYTES];
    size_t size = MIN(output.size, sizeof end);
    for (size_t i = 0; i < size; i++)
        end[i] = (char) tolower(output.data[output.size - size + i]);
    for (size_t i = 0; size > 0 && i < COUNT_OF(signs); i++)
        if (memmem(end, size, signs[i].words, strlen(signs[i].words)))
            return signs[i].meaning;
    return SAYS_NOTHING;
}
