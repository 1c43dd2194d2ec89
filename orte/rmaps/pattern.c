#include "orte/rmaps/pattern.h"

#include <ctype.h>
#include <strings.h>

#include "opal/util/bounds.h"
#include "opal/util/text.h"

#define LIST_PREFIX "user:"

/* Open MPI's ppr:N:OBJECT is no such form. */
static bool has_count(const char *text)
{
    const char *colon = text ? strchr(text, ':') : NULL;
    return colon && isdigit((unsigned char) colon[1]) &&
           strncasecmp(text, "ppr:", strlen("ppr:")) != 0;
}

static bool is_list(const char *text)
{
    return text && strncasecmp(text, LIST_PREFIX, strlen(LIST_PREFIX)) == 0;
}

static bool is_round_robin(const char *text)
{
    return text && strcasecmp(text, "rr") == 0;
}

bool pattern_is_used(const segment_t *segment)
{
    return is_list(segment->bind_to) || is_round_robin(segment->bind_to) ||
           domains_are_used(segment->bind_to) || has_count(segment->bind_to) ||
           has_count(segment->map_by);
}

/* One item, such as 0+2-3 or 4x2, and what follows it; or NULL. */
static const char *read_item(const char *at, hwloc_cpuset_t cpus, uint32_t *repeats)
{
    hwloc_bitmap_zero(cpus);
    for (uint32_t low, high; (at = cpu_range_parse(at, &low, &high)); at++) {
        hwloc_bitmap_set_range(cpus, low, (int) high);
        if (*at != '+')
            break;
    }
    *repeats = 1;
    return at && *at == 'x' ? cpu_range_parse(at + 1, repeats, &(uint32_t){0}) : at;
}

/* Reads as far as the rank's item. False if the list is malformed up to there. */
static bool find_item(const char *at, uint64_t local_rank, hwloc_cpuset_t cpus)
{
    for (uint32_t repeats; (at = read_item(at, cpus, &repeats)); at++) {
        if (local_rank < repeats)
            return true;
        local_rank -= repeats;
        if (*at != ',')
            break;
    }
    hwloc_bitmap_zero(cpus);
    return at && !*at;
}

static bool parse_run(const char *option, const char *text, run_t *run, problem_t *problem)
{
    char *name = xstrndup(text, strcspn(text, ":"));
    const char *count = text + strlen(name);
    lower_case(name);
    run->count = 1;
    bool ok = level_find(name, &run->level) &&
              (!*count || parse_count(count + 1, 1, MAX_RANKS, &run->count));
    free(name);
    return ok ||
           refuse(problem,
                  "%s %s: with a count in -bind-to or -map-by, each must read OBJECT or OBJECT:N, "
                  "where OBJECT is hwthread, core, l1cache, l2cache, l3cache, numa or socket",
                  option, text);
}

bool pattern_takes_map_by(const char *map_by)
{
    run_t run;
    return map_by && (has_count(map_by) || (parse_run("", map_by, &run, &(problem_t){0}) &&
                                            strcasecmp(map_by, "node") != 0));
}

bool pattern_parse(const segment_t *segment, pattern_t *pattern, problem_t *problem)
{
    const char *bind_to = segment->bind_to ? segment->bind_to : segment->map_by,
               *map_by = pattern_takes_map_by(segment->map_by) ? segment->map_by : bind_to;
    if (!is_list(bind_to) && !is_round_robin(bind_to) && !domains_are_used(bind_to))
        return parse_run(segment->bind_to ? "-bind-to" : "-map-by", bind_to, &pattern->bind,
                         problem) &&
               parse_run("-map-by", map_by, &pattern->step, problem);
    if (pattern_takes_map_by(segment->map_by))
        return refuse(problem, "-bind-to %s leaves nothing for -map-by to choose; leave that out",
                      bind_to);
    if (domains_are_used(bind_to)) {
        pattern->kind = PATTERN_DOMAINS;
        return domains_parse(bind_to, &pattern->domains, problem);
    }
    pattern->kind = is_list(bind_to) ? PATTERN_LIST : PATTERN_ROUND_ROBIN;
    pattern->list = is_list(bind_to) ? bind_to + strlen(LIST_PREFIX) : NULL;
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    bool ok = !pattern->list || find_item(pattern->list, UINT64_MAX, cpus);
    hwloc_bitmap_free(cpus);
    return ok || refuse(problem,
                        "-bind-to user: needs each rank's cpus, as in user:0+2,1+3,4-7, not \"%s\"",
                        pattern->list);
}

static bool check_run(run_t run, const topology_t *topology, problem_t *problem)
{
    size_t existing = topology->counts[run.level];
    return run.count <= existing || refuse(problem, "has %zu of %s, too few for %s:%u", existing,
                                           level_name(run.level), level_name(run.level), run.count);
}

static uint64_t threads_in(run_t run, const topology_t *topology)
{
    return MAX(topology->counts[LEVEL_HWTHREAD] / topology->counts[run.level], 1) * run.count;
}

/* Ranks take the steps in turn. When all have been taken, the next ranks move on within them. */
static uint64_t first_thread(const pattern_t *pattern, const topology_t *topology,
                             uint32_t local_rank)
{
    size_t objects = topology->counts[pattern->step.level], steps = 1;
    while (steps * pattern->step.count % objects != 0)
        steps++;
    uint64_t bound = threads_in(pattern->bind, topology),
             stepped = threads_in(pattern->step, topology);
    uint64_t object = (uint64_t) local_rank * pattern->step.count % objects;
    uint64_t offset = bound < stepped ? local_rank / steps * bound % stepped : 0;
    return (topology->places[pattern->step.level][object].first + offset) %
           topology->counts[LEVEL_HWTHREAD];
}

static void apply_runs(const pattern_t *pattern, const topology_t *topology, uint32_t local_rank,
                       hwloc_cpuset_t cpus)
{
    const place_t *places = topology->places[pattern->bind.level];
    size_t count = topology->counts[pattern->bind.level], first = 0;
    uint64_t thread = first_thread(pattern, topology, local_rank);
    while (first + 1 < count && places[first].end <= thread)
        first++;
    for (size_t i = 0; i < pattern->bind.count; i++)
        hwloc_bitmap_or(cpus, cpus, places[(first + i) % count].cpuset);
}

static void apply_round_robin(hwloc_const_cpuset_t all, uint32_t local_rank, hwloc_cpuset_t cpus)
{
    int cpu = hwloc_bitmap_first(all);
    for (uint32_t left = local_rank % (uint32_t) hwloc_bitmap_weight(all); left > 0; left--)
        cpu = hwloc_bitmap_next(all, cpu);
    hwloc_bitmap_only(cpus, (unsigned) cpu);
}

static bool check_listed(hwloc_const_cpuset_t cpus, hwloc_const_cpuset_t all, problem_t *problem)
{
    if (hwloc_bitmap_isincluded(cpus, all))
        return true;
    char *wanted = cpuset_to_text(cpus), *usable = cpuset_to_text(all);
    problem_set(problem, STATUS_REFUSED,
                "has cpus %s for this job, but a rank is to be bound to %s; correct that, or use "
                "--bind-to none",
                usable, wanted);
    free(wanted);
    free(usable);
    return false;
}

bool pattern_apply(const pattern_t *pattern, topology_t *topology, uint32_t local_rank,
                   uint32_t count, hwloc_cpuset_t cpus, problem_t *problem)
{
    hwloc_const_cpuset_t all = topology->places[LEVEL_HOST]->cpuset;
    hwloc_bitmap_zero(cpus);
    if (pattern->kind == PATTERN_DOMAINS) {
        domains_apply(&pattern->domains, topology, local_rank, count, cpus);
        return check_listed(cpus, all, problem);
    }
    if (pattern->kind == PATTERN_LIST)
        return find_item(pattern->list, local_rank, cpus) && check_listed(cpus, all, problem);
    if (pattern->kind == PATTERN_ROUND_ROBIN)
        apply_round_robin(all, local_rank, cpus);
    else if (check_run(pattern->bind, topology, problem) &&
             check_run(pattern->step, topology, problem))
        apply_runs(pattern, topology, local_rank, cpus);
    return !hwloc_bitmap_iszero(cpus);
}
