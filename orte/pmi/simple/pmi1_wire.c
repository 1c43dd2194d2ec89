#include "orte/pmi/simple/pmi1_wire.h"

#include "opal/util/bounds.h"
#include "opal/util/text.h"

size_t pmi1_parse(const char *text, size_t size, strv_t *fields)
{
    bool is_long = size >= 5 && memcmp(text, "mcmd=", 5) == 0;
    const char *terminator = is_long ? "\nendcmd\n" : "\n";
    const char *end = memmem(text, size, terminator, strlen(terminator));
    if (!end)
        return 0;
    char *command = xstrndup(text, (size_t) (end - text));
    char *value =
        is_long ? NULL : strstr(command, " value="); /* it comes last, and may have blanks */
    if (value)
        *value++ = '\0';
    *fields = strv_split(command, is_long ? "\n" : " ");
    if (value)
        strv_add(fields, value);
    free(command);
    return (size_t) (end - text) + strlen(terminator);
}

static bool parse_ranks(char *list, uint32_t job_size, idset_t *ranks)
{
    for (const char *word; (word = strsep(&list, ","));) {
        uint32_t rank;
        if (!parse_count(word, 0, job_size - 1, &rank))
            return false;
        idset_add(ranks, rank);
    }
    idset_sort(ranks);
    return true;
}

bool pmi1_parse_group(const char *text, uint32_t job_size, pmi1_group_t *group)
{
    char *copy = xstrdup(text), *tag_text = copy, *members = strsep(&tag_text, ":");
    int64_t tag = 0;
    bool ok = !tag_text || parse_integer(tag_text, INT32_MIN, INT32_MAX, &tag);
    *group = (pmi1_group_t){.kind = same_text(members, "WORLD")  ? GROUP_WORLD
                                    : same_text(members, "NODE") ? GROUP_NODE
                                                                 : GROUP_LISTED,
                            .tag = (int32_t) tag};
    ok = ok && (group->kind != GROUP_LISTED || parse_ranks(members, job_size, &group->ranks));
    free(copy);
    return ok;
}

handshake_state_t pmi1_inspect(span_t start, size_t *needed, uint32_t *rank)
{
    char line[64];
    snprintf(line, sizeof line, "%.*s", (int) MIN(start.size, sizeof line),
             (const char *) start.data);
    char *end = strchr(line, '\n');
    *needed = start.size + 1;
    if (!end)
        return start.size < sizeof line ? HANDSHAKE_PARTIAL : HANDSHAKE_FOREIGN;
    *end = '\0';
    const char *id = after_prefix(trim(line), "cmd=initack pmiid=");
    return id && parse_count(id, 0, MAX_RANKS, rank) ? HANDSHAKE_WHOLE : HANDSHAKE_FOREIGN;
}
