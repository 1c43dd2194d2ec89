#include "orte/pmi/simple/pmi2_wire.h"

#include <ctype.h>

#include "opal/util/bounds.h"
#include "opal/util/idset.h"
#include "opal/util/text.h"

enum { LENGTH_COLUMNS = 6 };

bool pmi2_starts_with(char first)
{
    return first == ' ' || isdigit((unsigned char) first);
}

/* Slurm's library pads the number on the right, and MPICH on the left. */
static bool parse_length(const char *text, uint32_t *length)
{
    char columns[LENGTH_COLUMNS + 1] = {0};
    memcpy(columns, text, LENGTH_COLUMNS);
    return strlen(columns) == LENGTH_COLUMNS && parse_count(trim(columns), 1, UINT32_MAX, length);
}

/* Returns what follows the field, or NULL if it has no name or no end. */
static const char *cut_field(const char *at, const char *end, strv_t *fields)
{
    const char *stop = at;
    while (stop < end && (*stop != ';' || (stop + 1 < end && stop[1] == ';')))
        stop += *stop == ';' ? 2 : 1;
    if (stop == end)
        return NULL;
    char *field = xmalloc((size_t) (stop - at) + 1), *to = field;
    for (; at < stop; at += *at == ';' ? 2 : 1)
        *to++ = *at;
    *to = '\0';
    strv_take(fields, field);
    size_t name_length = strcspn(field, "=;");
    return name_length > 0 && field[name_length] == '=' ? stop + 1 : NULL;
}

static bool parse_body(const char *body, size_t length, strv_t *fields)
{
    const char *at = memchr(body, '\0', length) ? NULL : body, *end = body + length;
    while (at && at < end)
        at = cut_field(at, end, fields);
    const char *thread = env_get(fields, "thrid");
    return at && fields->count > 0 && after_prefix(fields->items[0], "cmd=") &&
           (!thread || strlen(thread) <= PMI2_LONGEST_THREAD_ID);
}

size_t pmi2_parse(const char *text, size_t size, strv_t *fields)
{
    uint32_t length;
    *fields = (strv_t){0};
    if (size < LENGTH_COLUMNS)
        return memchr(text, '\n', size) ? PMI2_MALFORMED : 0;
    if (!parse_length(text, &length))
        return PMI2_MALFORMED;
    if (size - LENGTH_COLUMNS < length)
        return 0;
    if (parse_body(text + LENGTH_COLUMNS, length, fields))
        return LENGTH_COLUMNS + (size_t) length;
    strv_clear(fields);
    return PMI2_MALFORMED;
}

static void print_field(FILE *out, const char *field)
{
    for (; *field; field++) {
        if (*field == ';')
            fputc(';', out);
        fputc(*field, out);
    }
    fputc(';', out);
}

/* A client with threads finds the one that has asked by the thrid. */
char *pmi2_format_answer(const strv_t *command, const strv_t *fields)
{
    const char *thread = env_get(command, "thrid");
    draft_t draft;
    FILE *out = draft_open(&draft);
    print_field(out, phrase_of("cmd=%.64s-response", env_get(command, "cmd")).text);
    if (thread)
        print_field(out, phrase_of("thrid=%s", thread).text);
    for (size_t i = 0; i < fields->count; i++)
        print_field(out, fields->items[i]);
    char *body = draft_close(&draft);
    char *answer = xasprintf("%-*zu%s", LENGTH_COLUMNS, strlen(body), body);
    free(body);
    return answer;
}

handshake_state_t pmi2_inspect(span_t start, size_t *needed, uint32_t *rank)
{
    strv_t fields;
    size_t length = pmi2_parse((const char *) start.data, start.size, &fields);
    *needed = start.size + 1;
    if (length == 0)
        return start.size < LONGEST_HANDSHAKE ? HANDSHAKE_PARTIAL : HANDSHAKE_FOREIGN;
    /* Slurm's library sends PMI_ID as srcid, and MPICH as pmirank. */
    const char *name = env_get(&fields, "cmd"),
               *id = env_get(&fields, env_get(&fields, "srcid") ? "srcid" : "pmirank");
    bool is_ours = name && id && same_text(name, "fullinit") && parse_count(id, 0, MAX_RANKS, rank);
    strv_clear(&fields);
    return is_ours ? HANDSHAKE_WHOLE : HANDSHAKE_FOREIGN;
}
