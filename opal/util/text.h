/* Reading and writing short pieces of text. Returned strings are the caller's to free. */
#pragma once

#include <stdio.h>

#include "opal/util/strv.h"

static inline bool same_text(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

/* What follows `prefix` in `text`, or NULL if the text starts otherwise. */
static inline const char *after_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static inline const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

/* A string that is written with fprintf. */
typedef struct {
    FILE *stream;
    char *text;
    size_t length;
} draft_t;

FILE *draft_open(draft_t *draft);
char *draft_close(draft_t *draft);

/* Prints what %LETTER stands for. False for a letter that stands for nothing. */
typedef bool field_fn(FILE *out, char letter, const void *context);

/* Fills in a pattern's fields. %% is a percent sign, and an unknown field stays as it is. */
char *expand_fields(const char *pattern, field_fn *print, const void *context);

/* Cuts white space off both ends, in place. */
char *trim(char *text);

/* Each accepts the whole text or nothing. */
bool parse_integer(const char *text, int64_t min, int64_t max, int64_t *value);
bool parse_count(const char *text, uint32_t min, uint32_t max, uint32_t *value);
bool parse_bool(const char *text, bool *value);
bool parse_seconds(const char *text, double *value);

/* Finds the candidate that `word` is most likely a misspelling of; `best` stays NULL for none. */
typedef struct {
    const char *word;
    const char *best;
    size_t distance;
} suggestion_t;

void suggestion_consider(suggestion_t *suggestion, const char *candidate);

/* Appends the words of `text`, with a shell's quoting but no expansion. A # that starts a word
 * starts a comment. False if a quote is left open. */
bool split_words(const char *text, strv_t *words);

/* Quotes a word so that sh, csh and fish all take it literally. */
char *shell_quote(const char *word);

/* "SIGSEGV", valid until the next call. */
const char *signal_name(int number);

/* "exited with status 3" or "was killed by SIGSEGV", valid until the next call. */
const char *describe_wait_status(int wait_status);

/* Both change the text in place, and return it. The second puts "?" for what could command a
 * terminal. */
char *lower_case(char *text);
char *mask_controls(char *text);
