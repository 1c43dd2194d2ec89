/* Where on its host each rank of a segment goes: its place, its cpus and its GPUs. */
#include <strings.h>

#include "opal/util/text.h"
#include "orte/rmaps/plan.h"

typedef struct {
    plan_t *plan;
    const policy_t *policy;
    room_t *room;
    const topology_t *topology;
    bool binds;
    uint32_t width;
    const place_t **cpus;
    size_t cpu_count;
    size_t place_count;
    uint32_t *occupants; /* by place */
    size_t next_place;
    hwloc_cpuset_t binding;
} placer_t;

static const place_t *place_at(const placer_t *placer, size_t index)
{
    return &placer->topology->places[placer->policy->map_level][index];
}

static bool is_usable(const placer_t *placer, const place_t *place, const place_t *cpu)
{
    return place_holds(place, cpu) && room_is_free(placer->room, cpu);
}

static bool has_room(const placer_t *placer, size_t index)
{
    if (placer->policy->per_place && !placer->policy->by_gpu &&
        placer->occupants[index] == placer->policy->per_place)
        return false;
    if (!placer->binds)
        return true;
    uint32_t usable = 0;
    for (size_t i = 0; i < placer->cpu_count && usable < placer->width; i++)
        usable += is_usable(placer, place_at(placer, index), placer->cpus[i]);
    return usable == placer->width;
}

/* ppr and dist fill each place in turn; otherwise ranks go round the places. */
static bool choose_place(placer_t *placer, size_t *index)
{
    const policy_t *policy = placer->policy;
    bool fills = policy->per_place || (policy->by_distance && policy->deal != DEAL_SPAN);
    for (size_t tried = 0; tried < placer->place_count; tried++) {
        *index = (placer->next_place + tried) % placer->place_count;
        if (has_room(placer, *index)) {
            placer->next_place = *index + !fills;
            return true;
        }
    }
    return false;
}

static void bind_to_holder(placer_t *placer, const place_t *cpu)
{
    const policy_t *policy = placer->policy;
    level_t level = policy->bind == BIND_LEVEL ? policy->bind_level : policy->cpu_level;
    if (level == policy->cpu_level || (placer->width > 1 && level > policy->cpu_level)) {
        hwloc_bitmap_or(placer->binding, placer->binding, cpu->cpuset);
        return;
    }
    for (size_t i = 0; i < placer->topology->counts[level]; i++)
        if (place_holds(&placer->topology->places[level][i], cpu))
            hwloc_bitmap_or(placer->binding, placer->binding,
                            placer->topology->places[level][i].cpuset);
}

static void keep_to_list(placer_t *placer)
{
    hwloc_cpuset_t listed = hwloc_bitmap_alloc();
    for (size_t i = 0; i < placer->cpu_count; i++)
        hwloc_bitmap_or(listed, listed, placer->cpus[i]->cpuset);
    if (placer->policy->bind == BIND_LIST)
        hwloc_bitmap_copy(placer->binding, listed);
    else if (placer->policy->bind_level < placer->policy->cpu_level)
        hwloc_bitmap_and(placer->binding, placer->binding, listed);
    hwloc_bitmap_free(listed);
}

/* Those in `preferred`, which may be NULL, go first. */
static void take_cpus(placer_t *placer, const place_t *place, hwloc_const_cpuset_t preferred)
{
    hwloc_bitmap_zero(placer->binding);
    for (size_t step = preferred ? 0 : placer->cpu_count, taken = 0;
         step < 2 * placer->cpu_count && taken < placer->width; step++) {
        const place_t *cpu =
            placer->cpus[step < placer->cpu_count ? step : step - placer->cpu_count];
        if (is_usable(placer, place, cpu) &&
            (step >= placer->cpu_count || hwloc_bitmap_intersects(preferred, cpu->cpuset))) {
            room_take(placer->room, cpu);
            bind_to_holder(placer, cpu);
            taken++;
        }
    }
    if (placer->policy->cpu_count > 0)
        keep_to_list(placer);
}

/* The least used GPU that the rank does not have yet, and among those one beside its cpus. */
static size_t choose_gpu(const room_t *room, const strv_t *chosen, hwloc_const_cpuset_t cpus)
{
    const gpus_t *gpus = room->host->gpus;
    size_t best = 0;
    uint64_t best_cost = UINT64_MAX;
    for (size_t i = 0; i < gpus->count; i++) {
        bool far =
            cpus && gpus->items[i].nearby && !hwloc_bitmap_intersects(cpus, gpus->items[i].nearby);
        uint64_t cost = 2 * (uint64_t) room->gpu_users[i] + far;
        if (cost < best_cost && !strv_contains(chosen, gpus->items[i].id)) {
            best = i;
            best_cost = cost;
        }
    }
    return best;
}

void seat_give_gpus(plan_t *plan, seat_t *seat, hwloc_const_cpuset_t cpus)
{
    room_t *room = &plan->rooms[seat->room];
    strv_t chosen = {0};
    while (chosen.count < plan->policies[seat->segment].gpus_per_rank) {
        size_t index = choose_gpu(room, &chosen, cpus ? cpus : seat->beside);
        room->gpu_users[index]++;
        if (chosen.count == 0)
            seat->beside = room->host->gpus->items[index].nearby;
        strv_add(&chosen, room->host->gpus->items[index].id);
    }
    if (chosen.count > 0)
        seat->gpus = plan_intern(plan, strv_join(&chosen, ","));
    strv_clear(&chosen);
}

static void set_order(seat_t *seat, const placer_t *placer, const dealt_t *deal, uint32_t ordinal,
                      uint32_t place)
{
    uint32_t host = (uint32_t) (deal - placer->plan->deals), turn = placer->occupants[place];
    uint32_t lap = placer->plan->spec->wraps ? ordinal / deal->slots : 0;
    const uint32_t orders[][3] = {
        [RANK_BY_SLOT] = {lap, host, ordinal},
        [RANK_BY_NODE] = {ordinal, host, 0},
        [RANK_BY_FILL] = {host, place, turn},
        [RANK_BY_SPAN] = {turn, host, place},
    };
    rank_by_t rank_by = placer->policy->rank_by;
    memcpy(seat->order,
           orders[rank_by == RANK_BY_FILL && placer->plan->spec->wraps ? RANK_BY_SLOT : rank_by],
           sizeof seat->order);
    if (deal->turns && !placer->plan->homes && !placer->plan->spec->segments[deal->segment].rank_by)
        memcpy(seat->order, (uint32_t[3]){deal->turns[ordinal]}, sizeof seat->order);
}

/* With overload-allowed, a host whose cpus have all been used starts afresh. */
static bool find_place(placer_t *placer, size_t *place)
{
    if (choose_place(placer, place))
        return true;
    if (placer->topology && (placer->policy->overload || placer->policy->bind == BIND_LIST))
        memset(placer->room->taken, false, placer->topology->counts[LEVEL_HWTHREAD]);
    else if (!placer->policy->bind_demanded)
        placer->binds = false;
    return choose_place(placer, place);
}

static bool seat_one(placer_t *placer, const dealt_t *deal, uint32_t ordinal)
{
    plan_t *plan = placer->plan;
    size_t place = 0;
    if (!find_place(placer, &place))
        return false;
    seat_t *seat = APPEND(plan->seats, plan->seat_count);
    *seat = (seat_t){.segment = deal->segment,
                     .room = (uint32_t) (placer->room - plan->rooms),
                     .wants_share = placer->policy->bind == BIND_SHARE && !placer->binds};
    if (!placer->binds)
        seat->unbound = placer->policy->bind == BIND_NONE ? UNBOUND_BY_REQUEST
                        : placer->room->crowding          ? placer->room->crowding
                                                          : UNBOUND_PAST_CPUS;
    set_order(seat, placer, deal, ordinal, (uint32_t) place);
    placer->occupants[place]++;
    /* Unless the job spec says where on the host a rank goes, its cpus follow its GPU. */
    bool follows_gpu =
        !placer->binds || (placer->policy->map_level == LEVEL_HOST && !placer->policy->ordered);
    if (follows_gpu)
        seat_give_gpus(plan, seat, NULL);
    if (placer->binds) {
        take_cpus(placer, place_at(placer, place), seat->beside);
        seat->cpus = plan_intern_cpus(plan, placer->room, placer->binding);
    }
    if (!follows_gpu)
        seat_give_gpus(plan, seat, placer->binding);
    return true;
}

/* The scheduler's cpus for each task, if the job spec has no width of its own and they all fit. */
static uint32_t scheduled_width(const placer_t *placer)
{
    const policy_t *policy = placer->policy;
    uint32_t threads = placer->room->host->entry->width;
    bool maps_to_objects = policy->map_level != LEVEL_HOST &&
                           (policy->map_level < policy->cpu_level || policy->per_place);
    bool follows_gpus = policy->bind == BIND_SHARE && policy->gpus_per_rank;
    if (threads < 2 || policy->width || policy->cpu_count || policy->bind == BIND_NONE ||
        policy->bind == BIND_PATTERN || placer->room->crowding || maps_to_objects || follows_gpus)
        return 0;
    size_t cpus = placer->topology->counts[policy->cpu_level];
    uint32_t width = (uint32_t) howmany(threads * cpus, placer->topology->counts[LEVEL_HWTHREAD]);
    return (uint64_t) width * (placer->room->ranks + placer->room->host->busy_slots) <= cpus ? width
                                                                                             : 0;
}

/* A host without any RDMA card starts at its first NUMA node. */
static bool start_beside_device(placer_t *placer, problem_t *problem)
{
    const char *device = placer->policy->device;
    hwloc_const_cpuset_t nearby = topology_near_device(placer->topology, device);
    while (nearby && placer->next_place + 1 < placer->place_count &&
           !hwloc_bitmap_intersects(nearby, place_at(placer, placer->next_place)->cpuset))
        placer->next_place++;
    return nearby || !*device ||
           refuse(problem, "%s has no device %s for --map-by dist; ibv_devices lists its cards",
                  placer->room->host->entry->name, device);
}

bool seat_ranks(plan_t *plan, const dealt_t *deal, problem_t *problem)
{
    policy_t policy = plan->policies[deal->segment];
    placer_t placer = {.plan = plan,
                       .policy = &policy,
                       .room = deal->room,
                       .topology = deal->room->host->topology};
    uint32_t scheduled = placer.topology ? scheduled_width(&placer) : 0;
    if (scheduled > 0)
        policy.map_level = LEVEL_HOST;
    placer.width = MAX(MAX(policy.width, scheduled), 1);
    placer.binds = scheduled > 0 || policy.bind == BIND_LIST ||
                   (policy.bind == BIND_LEVEL &&
                    (policy.bind_demanded || policy.overload || !deal->room->crowding));
    placer.place_count = policy.map_level == LEVEL_HOST || !placer.topology
                             ? 1
                             : placer.topology->counts[policy.map_level];
    placer.occupants = NEW_ARRAY(uint32_t, placer.place_count);
    placer.cpus = placer.binds ? room_cpus(deal->room, &policy, &placer.cpu_count) : NULL;
    placer.binding = placer.binds ? hwloc_bitmap_alloc() : NULL;
    bool ok = !policy.by_distance || !placer.topology || start_beside_device(&placer, problem);
    for (uint32_t i = 0; ok && i < deal->count; i++)
        ok = seat_one(&placer, deal, i) ||
             refuse(problem,
                    "cannot bind %u ranks on %s: no %s has %u free %s%s left; ask for fewer, or "
                    "use --bind-to none",
                    deal->count, deal->room->host->entry->name, level_name(policy.map_level),
                    placer.width, level_name(policy.cpu_level), plural(placer.width));
    cpuset_free(placer.binding);
    free(placer.cpus);
    free(placer.occupants);
    return ok;
}

/* A host's own binding is for the ranks that have asked for nothing in particular. */
bool bind_by_pattern(plan_t *plan, room_t *room, seat_t **seats, size_t count, problem_t *problem)
{
    topology_t *topology = room->host->topology;
    const host_entry_t *entry = room->host->entry;
    bool has_own = entry->binding != NULL,
         is_off = has_own && strcasecmp(entry->binding, "none") == 0;
    pattern_t own = {0};
    bool ok = !has_own || is_off ||
              pattern_parse(&(segment_t){.bind_to = entry->binding}, &own, problem) ||
              refuse(problem, "the binding of %s: %s", entry->name, problem->text);
    hwloc_cpuset_t cpus = topology ? hwloc_bitmap_alloc() : NULL;
    for (uint32_t i = 0; ok && i < count; i++) {
        const policy_t *policy = &plan->policies[seats[i]->segment];
        bool takes_own = has_own && seats[i]->wants_share;
        seats[i]->wants_share &= !takes_own;
        if (takes_own && is_off)
            seats[i]->unbound = UNBOUND_BY_REQUEST;
        if (takes_own ? is_off : policy->bind != BIND_PATTERN)
            continue;
        ok = pattern_apply(takes_own ? &own : &policy->pattern, topology, i, (uint32_t) count, cpus,
                           problem) ||
             refuse(problem, "%s %s", entry->name, problem->text);
        seats[i]->unbound = hwloc_bitmap_iszero(cpus) ? UNBOUND_PAST_LIST : UNBOUND_HAS_WHOLE_HOST;
        seats[i]->cpus = hwloc_bitmap_iszero(cpus) ? 0 : plan_intern_cpus(plan, room, cpus);
        room_take_cpus(room, cpus);
    }
    cpuset_free(cpus);
    return ok;
}
