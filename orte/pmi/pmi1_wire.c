#include "orte/pmi/pmi1_wire.h"

#include "opal/util/bounds.h"
#include "opal/util/text.h"
#include "orte/pmi/spawn_info.h"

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

static const char *numbered_field(const strv_t *fields, const char *stem, size_t number)
{
    char name[48];
    snprintf(name, sizeof name, "%s%zu", stem, number);
    return env_get(fields, name);
}

bool pmi1_parse_spawn(const strv_t *fields, const char *wdir, job_spec_t *spec, problem_t *problem)
{
    const char *program = env_get(fields, "execname"), *count = env_get(fields, "nprocs"), *key,
               *value;
    segment_t *segment = APPEND(spec->segments, spec->segment_count);
    if (!program || !count || !parse_count(count, 1, MAX_RANKS, &segment->count))
        return refuse(problem, "the request names no program, or no number of ranks");
    strv_add(&segment->program.argv, program);
    for (size_t i = 1; (value = numbered_field(fields, "arg", i)); i++)
        strv_add(&segment->program.argv, value);
    for (size_t i = 0; (key = numbered_field(fields, "preput_key_", i)) &&
                       (value = numbered_field(fields, "preput_val_", i));
         i++)
        env_set(&spec->preput, key, value);
    for (size_t i = 0; (key = numbered_field(fields, "info_key_", i)) &&
                       (value = numbered_field(fields, "info_val_", i));
         i++)
        if (same_text(key, "file") ? !spawn_info_read_file(segment, wdir, value, problem)
                                   : !spawn_info_apply(segment, key, value, problem))
            return false;
    return true;
}

/* The shortest beginning that the list goes on repeating, by Knuth, Morris and Pratt's borders. */
static uint32_t shortest_period(const uint32_t *values, uint32_t count)
{
    uint32_t *border = NEW_ARRAY(uint32_t, count), length = 0;
    for (uint32_t i = 1; i < count; i++) {
        while (length > 0 && values[i] != values[length])
            length = border[length - 1];
        border[i] = length += values[i] == values[length];
    }
    free(border);
    return count - length;
}

static uint32_t run_length(const uint32_t *values, uint32_t at, uint32_t end)
{
    uint32_t length = 0;
    while (at + length < end && values[at + length] == values[at])
        length++;
    return length;
}

/* Of the ranks below `end`; NULL if that does not fit the line that the oldest clients read. */
static char *describe_mapping(const uint32_t *host, const uint32_t *position, uint32_t end)
{
    enum { LONGEST = PMI1_LONGEST_VALUE - 64 };
    draft_t draft;
    FILE *out = draft_open(&draft);
    int length = fprintf(out, "(vector");
    for (uint32_t rank = 0; rank < end && length < LONGEST;) {
        uint32_t first = position[host[rank]], each = run_length(host, rank, end), hosts = 0;
        for (; rank < end && position[host[rank]] == first + hosts &&
               run_length(host, rank, end) == each;
             rank += each)
            hosts++;
        length += fprintf(out, ",(%u,%u,%u)", first, hosts, each);
    }
    fputc(')', out);
    char *mapping = draft_close(&draft);
    if (length >= LONGEST)
        replace_text(&mapping, NULL);
    return mapping;
}

char *pmi1_process_mapping(const job_t *job, uint32_t all_hosts)
{
    uint32_t *position = NEW_ARRAY(uint32_t, all_hosts);
    for (uint32_t i = 0; i < job->roster.host_count; i++)
        position[job->roster.hosts[i]] = i;
    char *mapping = describe_mapping(job->map.host, position, job->map.size);
    if (!mapping)
        mapping = describe_mapping(job->map.host, position,
                                   shortest_period(job->map.host, job->map.size));
    free(position);
    return mapping;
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
