/* Where on its host each rank of a segment goes: its place, its cpus and its GPUs. */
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
} usher_t;

static const place_t *place_at(const usher_t *usher, size_t index)
{
    return &usher->topology->places[usher->policy->map_level][index];
}

static bool is_usable(const usher_t *usher, const place_t *place, const place_t *cpu)
{
    return place_holds(place, cpu) && room_is_free(usher->room, cpu);
}

static bool has_room(const usher_t *usher, size_t index)
{
    if (usher->policy->per_place && !usher->policy->by_gpu &&
        usher->occupants[index] == usher->policy->per_place)
        return false;
    if (!usher->binds)
        return true;
    uint32_t usable = 0;
    for (size_t i = 0; i < usher->cpu_count && usable < usher->width; i++)
        usable += is_usable(usher, place_at(usher, index), usher->cpus[i]);
    return usable == usher->width;
}

/* A ppr pattern fills each place in turn; otherwise ranks go round the places. */
static bool choose_place(usher_t *usher, size_t *index)
{
    for (size_t tried = 0; tried < usher->place_count; tried++) {
        *index = (usher->next_place + tried) % usher->place_count;
        if (has_room(usher, *index)) {
            usher->next_place = *index + !usher->policy->per_place;
            return true;
        }
    }
    return false;
}

static void bind_to_holder(usher_t *usher, const place_t *cpu)
{
    const policy_t *policy = usher->policy;
    level_t level = policy->bind == BIND_LEVEL ? policy->bind_level : policy->cpu_level;
    if (level == policy->cpu_level || (usher->width > 1 && level > policy->cpu_level)) {
        hwloc_bitmap_or(usher->binding, usher->binding, cpu->cpuset);
        return;
    }
    for (size_t i = 0; i < usher->topology->counts[level]; i++)
        if (place_holds(&usher->topology->places[level][i], cpu))
            hwloc_bitmap_or(usher->binding, usher->binding,
                            usher->topology->places[level][i].cpuset);
}

static void keep_to_list(usher_t *usher)
{
    hwloc_cpuset_t listed = hwloc_bitmap_alloc();
    for (size_t i = 0; i < usher->cpu_count; i++)
        hwloc_bitmap_or(listed, listed, usher->cpus[i]->cpuset);
    if (usher->policy->bind == BIND_LIST)
        hwloc_bitmap_copy(usher->binding, listed);
    else if (usher->policy->bind_level < usher->policy->cpu_level)
        hwloc_bitmap_and(usher->binding, usher->binding, listed);
    hwloc_bitmap_free(listed);
}

/* Those in `preferred`, which may be NULL, go first. */
static void take_cpus(usher_t *usher, const place_t *place, hwloc_const_cpuset_t preferred)
{
    hwloc_bitmap_zero(usher->binding);
    for (size_t step = preferred ? 0 : usher->cpu_count, taken = 0;
         step < 2 * usher->cpu_count && taken < usher->width; step++) {
        const place_t *cpu = usher->cpus[step % usher->cpu_count];
        if (is_usable(usher, place, cpu) &&
            (step >= usher->cpu_count || hwloc_bitmap_intersects(preferred, cpu->cpuset))) {
            room_take(usher->room, cpu);
            bind_to_holder(usher, cpu);
            taken++;
        }
    }
    if (usher->policy->cpu_count > 0)
        keep_to_list(usher);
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

static void set_order(seat_t *seat, const usher_t *usher, const dealt_t *deal, uint32_t ordinal,
                      uint32_t place)
{
    uint32_t host = (uint32_t) (deal - usher->plan->deals), turn = usher->occupants[place];
    uint32_t lap = usher->plan->request->wraps ? ordinal / deal->slots : 0;
    const uint32_t orders[][3] = {
        [RANK_BY_SLOT] = {lap, host, ordinal},
        [RANK_BY_NODE] = {ordinal, host, 0},
        [RANK_BY_FILL] = {host, place, turn},
        [RANK_BY_SPAN] = {turn, host, place},
    };
    rank_by_t rank_by = usher->policy->rank_by;
    memcpy(seat->order,
           orders[rank_by == RANK_BY_FILL && usher->plan->request->wraps ? RANK_BY_SLOT : rank_by],
           sizeof seat->order);
}

/* With overload-allowed, a host whose cpus have all been used starts afresh. */
static bool find_place(usher_t *usher, size_t *place)
{
    if (choose_place(usher, place))
        return true;
    if (usher->policy->overload || usher->policy->bind == BIND_LIST)
        memset(usher->room->taken, false, usher->topology->counts[LEVEL_HWTHREAD]);
    else if (!usher->policy->bind_demanded)
        usher->binds = false;
    return choose_place(usher, place);
}

static bool seat_one(usher_t *usher, const dealt_t *deal, uint32_t ordinal)
{
    plan_t *plan = usher->plan;
    size_t place = 0;
    if (!find_place(usher, &place))
        return false;
    seat_t *seat = APPEND(plan->seats, plan->seat_count);
    *seat = (seat_t){.segment = deal->segment,
                     .room = (uint32_t) (usher->room - plan->rooms),
                     .wants_share = usher->policy->bind == BIND_SHARE && !usher->binds};
    set_order(seat, usher, deal, ordinal, (uint32_t) place);
    usher->occupants[place]++;
    /* Unless the request says where on the host a rank goes, its cpus follow its GPU. */
    bool follows_gpu =
        !usher->binds || (usher->policy->map_level == LEVEL_HOST && !usher->policy->ordered);
    if (follows_gpu)
        seat_give_gpus(plan, seat, NULL);
    if (usher->binds) {
        take_cpus(usher, place_at(usher, place), seat->beside);
        seat->cpus = plan_intern_cpus(plan, usher->room, usher->binding);
    }
    if (!follows_gpu)
        seat_give_gpus(plan, seat, usher->binding);
    return true;
}

/* The scheduler's cpus for each task, if the request has no width of its own and they all fit. */
static uint32_t scheduled_width(const usher_t *usher)
{
    const policy_t *policy = usher->policy;
    uint32_t threads = usher->room->host->entry->width;
    bool maps_to_objects = policy->map_level != LEVEL_HOST &&
                           (policy->map_level < policy->cpu_level || policy->per_place);
    bool follows_gpus = policy->bind == BIND_SHARE && policy->gpus_per_rank;
    if (threads < 2 || policy->width || policy->cpu_count || policy->bind == BIND_NONE ||
        usher->room->crowded || maps_to_objects || follows_gpus)
        return 0;
    size_t cpus = usher->topology->counts[policy->cpu_level];
    uint32_t width = (uint32_t) howmany(threads * cpus, usher->topology->counts[LEVEL_HWTHREAD]);
    return (uint64_t) width * (usher->room->ranks + usher->room->host->busy_slots) <= cpus ? width
                                                                                           : 0;
}

bool seat_ranks(plan_t *plan, const dealt_t *deal, problem_t *problem)
{
    policy_t policy = plan->policies[deal->segment];
    usher_t usher = {.plan = plan,
                     .policy = &policy,
                     .room = deal->room,
                     .topology = deal->room->host->topology};
    uint32_t scheduled = usher.topology ? scheduled_width(&usher) : 0;
    if (scheduled > 0)
        policy.map_level = LEVEL_HOST;
    usher.width = MAX(MAX(policy.width, scheduled), 1);
    usher.binds = scheduled > 0 || policy.bind == BIND_LIST ||
                  (policy.bind == BIND_LEVEL &&
                   (policy.bind_demanded || policy.overload || !deal->room->crowded));
    usher.place_count =
        policy.map_level == LEVEL_HOST ? 1 : usher.topology->counts[policy.map_level];
    usher.occupants = NEW_ARRAY(uint32_t, usher.place_count);
    usher.cpus = usher.binds ? room_cpus(deal->room, &policy, &usher.cpu_count) : NULL;
    usher.binding = hwloc_bitmap_alloc();
    bool ok = true;
    for (uint32_t i = 0; ok && i < deal->count; i++)
        ok = seat_one(&usher, deal, i) ||
             refuse(problem,
                    "cannot bind %u ranks on %s: no %s has %u free %s%s left; ask for fewer, or "
                    "use --bind-to none",
                    deal->count, deal->room->host->entry->name, level_name(policy.map_level),
                    usher.width, level_name(policy.cpu_level), plural(usher.width));
    hwloc_bitmap_free(usher.binding);
    free(usher.cpus);
    free(usher.occupants);
    return ok;
}
