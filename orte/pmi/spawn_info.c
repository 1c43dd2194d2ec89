#include "orte/pmi/spawn_info.h"

#include "opal/util/bounds.h"
#include "opal/util/text.h"
#include "orte/job/hostfile.h"

static bool read_count(const char *key, const char *value, uint32_t *count, problem_t *problem)
{
    return parse_count(value, 1, MAX_RANKS, count) ||
           refuse(problem, "the info key %s must be a whole number above 0, not \"%s\"", key,
                  value);
}

bool spawn_info_apply(segment_t *segment, const char *key, const char *value, problem_t *problem)
{
    if (same_text(key, "host") || same_text(key, "hosts"))
        return hosts_add_list(&segment->hosts, value, NULL, problem);
    if (same_text(key, "hostfile"))
        return hostfile_read(value, &segment->hosts, problem);
    if (same_text(key, "npernode"))
        return read_count(key, value, &segment->per_host, problem);
    if (same_text(key, "add-host") || same_text(key, "add-hostfile"))
        return refuse(problem,
                      "the info key %s cannot be honoured; give mpirun all the hosts at the start",
                      key);
    if (same_text(key, "wdir")) {
        replace_text(&segment->program.wdir, value);
        segment->program.wdir_given = true;
    } else if (same_text(key, "ppr")) {
        free(segment->map_by);
        segment->map_by = xasprintf("ppr:%s", value);
    } else if (same_text(key, "map_by")) {
        replace_text(&segment->map_by, value);
    } else if (same_text(key, "rank_by")) {
        replace_text(&segment->rank_by, value);
    } else if (same_text(key, "bind_to")) {
        replace_text(&segment->bind_to, value);
    }
    return true;
}
