/* Placement by rank file: each rank has its host and cores given. */
#include "opal/util/text.h"
#include "orte/rmaps/plan.h"

static bool add_cpus(const topology_t *topology, level_t level, const place_t *within,
                     const char *list, hwloc_cpuset_t cpus)
{
    hwloc_bitmap_t numbers =
        same_text(list, "*") ? hwloc_bitmap_alloc_full() : cpuset_from_text(list);
    if (!numbers)
        return false;
    int seen = 0;
    for (size_t i = 0; i < topology->counts[level]; i++)
        if (place_holds(within, &topology->places[level][i]) &&
            hwloc_bitmap_isset(numbers, (unsigned) seen++))
            hwloc_bitmap_or(cpus, cpus, topology->places[level][i].cpuset);
    bool all_exist = hwloc_bitmap_last(numbers) < seen;
    hwloc_bitmap_free(numbers);
    return all_exist;
}

/* "CORES" or "PACKAGES:CORES", where cores count from 0 in each package. */
static bool add_term(const topology_t *topology, level_t level, char *term, hwloc_cpuset_t cpus)
{
    char *colon = strchr(term, ':');
    if (!colon)
        return add_cpus(topology, level, topology->places[LEVEL_HOST], term, cpus);
    *colon = '\0';
    hwloc_bitmap_t packages = cpuset_from_text(term);
    bool ok = packages && (size_t) hwloc_bitmap_last(packages) < topology->counts[LEVEL_PACKAGE];
    for (int i = -1; ok && (i = hwloc_bitmap_next(packages, i)) >= 0;)
        ok = add_cpus(topology, level, &topology->places[LEVEL_PACKAGE][i], colon + 1, cpus);
    hwloc_bitmap_free(packages);
    return ok;
}

/* Terms are separated by semicolons, or by a comma before "PACKAGE:". */
static bool parse_cores(const topology_t *topology, level_t level, const char *cores,
                        hwloc_cpuset_t cpus)
{
    char *copy = xstrdup(cores);
    for (char *at = strchr(copy, ':'); at && (at = strchr(at, ',')); at++)
        if (at[1 + strspn(at + 1, "0123456789-")] == ':')
            *at = ';';
    strv_t terms = strv_split(copy, ";");
    bool ok = terms.count > 0;
    for (size_t i = 0; ok && i < terms.count; i++)
        ok = add_term(topology, level, terms.items[i], cpus);
    strv_clear(&terms);
    free(copy);
    return ok;
}

static bool seat_pinned(plan_t *plan, uint32_t segment, hwloc_cpuset_t cpus, problem_t *problem)
{
    size_t rank = plan->seat_count;
    if (rank >= plan->spec->pin_count)
        return refuse(problem, "the rank file has no line for rank %zu; add one, or lower -n",
                      rank);
    const pin_t *pin = &plan->spec->pins[rank];
    const policy_t *policy = &plan->policies[segment];
    if (plan->homes && plan->homes[rank] == NO_ROOM)
        return refuse(problem, "no spare host is left for rank %zu", rank);
    room_t *room =
        plan->homes ? &plan->rooms[plan->homes[rank]] : plan_find_room(plan, pin->host, problem);
    if (!room)
        return false;
    const map_host_t *host = room->host;
    hwloc_bitmap_zero(cpus);
    if (!parse_cores(host->topology, policy->cpu_level, pin->cores, cpus))
        return refuse(problem,
                      "the rank file puts rank %zu on slot=%s, but %s has %zu package%s and %zu "
                      "%ss, counted from 0",
                      rank, pin->cores, pin->host, host->topology->counts[LEVEL_PACKAGE],
                      plural(host->topology->counts[LEVEL_PACKAGE]),
                      host->topology->counts[policy->cpu_level], level_name(policy->cpu_level));
    if (host->entry->max_slots && ++room->ranks + host->busy_slots > host->entry->max_slots)
        return refuse(problem, "the rank file puts more ranks on %s than its max_slots of %u",
                      pin->host, host->entry->max_slots);
    room->gpus_dealt += policy->gpus_per_rank;
    if (policy->gpus_per_rank &&
        (policy->oversubscribe ? policy->gpus_per_rank : room->gpus_dealt) > host->gpus->count)
        return refuse(problem,
                      "too few GPUs for rank %zu: %s has %zu; share them with --oversubscribe",
                      rank, pin->host, host->gpus->count);
    seat_t *seat = APPEND(plan->seats, plan->seat_count);
    *seat = (seat_t){.segment = segment,
                     .room = (uint32_t) (room - plan->rooms),
                     .order = {(uint32_t) rank},
                     .cpus = policy->bind == BIND_NONE ? 0 : plan_intern_cpus(plan, room, cpus),
                     .unbound =
                         policy->bind == BIND_NONE ? UNBOUND_BY_REQUEST : UNBOUND_HAS_WHOLE_HOST};
    seat_give_gpus(plan, seat, cpus);
    return true;
}

bool seat_pinned_ranks(plan_t *plan, problem_t *problem)
{
    const job_spec_t *spec = plan->spec;
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    bool ok = true;
    for (uint32_t segment = 0; ok && segment < spec->segment_count; segment++) {
        size_t count = spec->segments[segment].count;
        if (count == 0)
            count = MAX(spec->pin_count - plan->seat_count, 1);
        for (; ok && count > 0; count--)
            ok = seat_pinned(plan, segment, cpus, problem);
    }
    hwloc_bitmap_free(cpus);
    return ok;
}
