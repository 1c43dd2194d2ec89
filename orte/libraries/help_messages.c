#include "orte/libraries/help_messages.h"

#include <regex.h>

#include "opal/util/text.h"

#define DASHES "--------------------------------------------------------------------------\n"

enum { DASHES_BYTES = sizeof DASHES - 1, LONGEST_MESSAGE = 8192, TITLE_BYTES = 60 };

/* A longer line of dashes ends in the same way, so the start of the line counts too. */
static const uint8_t *find_dashes(const uint8_t *from, const uint8_t *end)
{
    if (end - from >= DASHES_BYTES && memcmp(from, DASHES, DASHES_BYTES) == 0)
        return from;
    const uint8_t *newline = memmem(from, (size_t) (end - from), "\n" DASHES, DASHES_BYTES + 1);
    return newline ? newline + 1 : NULL;
}

span_t help_message_find(span_t output)
{
    const uint8_t *end = output.data + output.size, *first = find_dashes(output.data, end),
                  *last = first ? find_dashes(first + DASHES_BYTES, end) : NULL;
    size_t size = last ? (size_t) (last + DASHES_BYTES - first) : 0;
    if (!last || size > LONGEST_MESSAGE || memchr(first, '\0', size))
        return (span_t){0};
    return (span_t){.owner = output.owner, .data = first, .size = size};
}

enum { WHOLE, WORD = 3, PARTS };

/* "[[4711,1],3]", "[n1:4242]", "Local host: n1" and "PID 4242" always name the origin. The WORD of
 * "on node n1" or "rank 3" may. */
static const regex_t *names_of_origin(void)
{
    static regex_t pattern;
    static bool is_compiled;
    if (!is_compiled && regcomp(&pattern,
                                "\\[\\[[0-9]+,[0-9]+],[0-9]+]|\\[[^]: ]+:[0-9]+]|\\<pid:? +[0-9]+|"
                                "\\<(host|hostname): +[^[:space:]]+|"
                                "\\<(host|node|rank):? +([[:alnum:]_.-]*[[:alnum:]])",
                                REG_EXTENDED | REG_ICASE) != 0)
        out_of_memory();
    is_compiled = true;
    return &pattern;
}

static bool is_origin(const char *text, const regmatch_t *parts, const char *host, uint32_t rank)
{
    if (parts[WORD].rm_so < 0)
        return true;
    phrase_t word =
        phrase_of("%.*s", (int) (parts[WORD].rm_eo - parts[WORD].rm_so), text + parts[WORD].rm_so);
    bool is_rank = strncasecmp(text + parts[WHOLE].rm_so, "rank", strlen("rank")) == 0;
    return same_text(word.text, is_rank ? phrase_of("%u", rank).text : host);
}

char *help_message_key(span_t message, const char *host, uint32_t rank)
{
    char *text = xstrndup((const char *) message.data, message.size);
    const char *rest = text;
    draft_t key;
    FILE *out = draft_open(&key);
    for (regmatch_t parts[PARTS]; regexec(names_of_origin(), rest, PARTS, parts, 0) == 0;
         rest += parts[WHOLE].rm_eo)
        fprintf(
            out, "%.*s*",
            (int) (is_origin(rest, parts, host, rank) ? parts[WHOLE].rm_so : parts[WHOLE].rm_eo),
            rest);
    fputs(rest, out);
    free(text);
    return draft_close(&key);
}

phrase_t help_message_title(span_t message)
{
    char *text = xstrndup((const char *) message.data + DASHES_BYTES, message.size - DASHES_BYTES),
         *line = trim(text);
    size_t label = strspn(line, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    line = line[label] == ':' ? trim(line + label + 1) : line;
    size_t length = strcspn(line, "\n");
    const char *blank = length > TITLE_BYTES ? memrchr(line, ' ', TITLE_BYTES) : NULL;
    phrase_t title = phrase_of("%.*s", (int) (blank ? (size_t) (blank - line) : length), line);
    mask_controls(title.text);
    free(text);
    return title;
}
