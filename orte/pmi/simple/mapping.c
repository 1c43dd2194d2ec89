#include "orte/pmi/simple/mapping.h"

#include "opal/util/text.h"
#include "orte/pmi/simple/pmi1_wire.h"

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

char *process_mapping(const job_t *job, uint32_t all_hosts)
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
