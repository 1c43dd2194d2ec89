#include "orte/pmi/spawn_info.h"

#include "opal/util/bounds.h"
#include "opal/util/text.h"

static bool read_count(const char *key, const char *value, uint32_t *count, problem_t *problem)
{
    return parse_count(value, 1, MAX_RANKS, count) ||
           refuse(problem, "the info key %s must be a whole number above 0, not \"%s\"", key,
                  value);
}

/* Open MPI 4 passes on the keys npernode and pernode as a ppr of "N:n". */
static void apply_ppr(segment_t *segment, const char *value)
{
    int digits = (int) strcspn(value, ":");
    const char *object = same_text(value + digits, ":n") ? ":node" : value + digits;
    free(segment->map_by);
    segment->map_by = xasprintf("ppr:%.*s%s", digits, value, object);
}

bool spawn_info_apply(segment_t *segment, const char *key, const char *value, problem_t *problem)
{
    if (same_text(key, "host") || same_text(key, "hosts"))
        return hosts_add_list(&segment->hosts, value, NULL, problem);
    if (same_text(key, "npernode"))
        return read_count(key, value, &segment->per_host, problem);
    if (same_text(key, "add-host") || same_text(key, "add-hostfile"))
        return refuse(problem,
                      "the info key %s cannot be honoured; give mpirun all the hosts at the start",
                      key);
    if (same_text(key, "wdir")) {
        replace_text(&segment->program.wdir, value);
        segment->program.wdir_given = true;
    } else if (same_text(key, "hostfile")) {
        replace_text(&segment->hostfile, value);
    } else if (same_text(key, "ppr")) {
        apply_ppr(segment, value);
    } else if (same_text(key, "map_by")) {
        replace_text(&segment->map_by, value);
    } else if (same_text(key, "rank_by")) {
        replace_text(&segment->rank_by, value);
    } else if (same_text(key, "bind_to")) {
        replace_text(&segment->bind_to, value);
    }
    return true;
}
