#include "opal/util/text.h"
#include "orte/rmaps/plan.h"

/* Without its list of processors, so that there is nothing to free. */
static policy_t peek_policy(const job_spec_t *spec, const segment_t *segment)
{
    policy_t policy;
    policy_parse(spec, segment, &policy, &(problem_t){0});
    free(policy.cpu_list);
    policy.cpu_list = NULL;
    return policy;
}

strv_t rmaps_gpu_overrides(const job_spec_t *spec)
{
    strv_t overrides = {0};
    const segment_t *segment = spec->segments, *end = segment + spec->segment_count;
    while (segment < end && peek_policy(spec, segment).gpus_per_rank == 0)
        segment++;
    for (size_t i = 0; segment < end && i < segment->program.env.count; i++)
        if (env_entry_matches_any(segment->program.env.items[i], gpu_variables))
            strv_add(&overrides, segment->program.env.items[i]);
    return overrides;
}

static bool check_gpu_lists(const strv_t *env, const strv_t *overrides, problem_t *problem)
{
    for (const char *const *name = gpu_variables; *name; name++) {
        const char *settled = env_get(overrides, *name), *own = env_get(env, *name);
        if (settled && own ? !same_text(settled, own) : settled != own)
            return refuse(problem,
                          "the programs that ask for GPUs differ in -x %s; give each the same "
                          "list, and they will divide it",
                          *name);
    }
    return true;
}

bool rmaps_check_gpu_overrides(const job_spec_t *spec, const strv_t *overrides, problem_t *problem)
{
    for (size_t i = 0; i < spec->segment_count; i++)
        if (peek_policy(spec, &spec->segments[i]).gpus_per_rank > 0 &&
            !check_gpu_lists(&spec->segments[i].program.env, overrides, problem))
            return false;
    return true;
}

bool rmaps_detail(const job_spec_t *spec, detail_t *detail, problem_t *problem)
{
    *detail = spec->pin_count > 0 ? DETAIL_CPUS : DETAIL_NONE;
    for (size_t i = 0; i < spec->segment_count; i++) {
        policy_t policy;
        bool ok = policy_parse(spec, &spec->segments[i], &policy, problem);
        free(policy.cpu_list);
        if (!ok)
            return false;
        if (policy.bind != BIND_NONE || policy.map_level != LEVEL_HOST || policy.cpu_count > 0)
            *detail = MAX(*detail, DETAIL_CPUS);
        if (policy.gpus_per_rank > 0 || policy.by_distance)
            *detail = DETAIL_GPUS;
    }
    return true;
}

bool rmaps_may_oversubscribe(const job_spec_t *spec, const segment_t *segment)
{
    return peek_policy(spec, segment).oversubscribe;
}

bool rmaps_has_hydra_form(const segment_t *segment)
{
    return pattern_is_used(segment);
}

bool rmaps_knows_binding(const char *text)
{
    return domains_parse(text, &(domains_t){0}, &(problem_t){0});
}

bool rmaps_is_inherited(const job_spec_t *spec, const segment_t *segment)
{
    return peek_policy(spec, segment).is_inherited;
}

bool rmaps_asks_for_binding(const job_spec_t *spec, const segment_t *segment)
{
    bind_t bind = peek_policy(spec, segment).bind;
    return bind == BIND_LEVEL || bind == BIND_LIST;
}

static void room_init(room_t *room, const map_host_t *host)
{
    room->host = host;
    room->gpu_users = NEW_ARRAY(uint32_t, host->gpus->count);
    for (unsigned i = 0; host->busy_gpus && i < host->gpus->count; i++)
        room->gpu_users[i] = (uint32_t) hwloc_bitmap_isset(host->busy_gpus, i);
    if (!host->topology)
        return;
    room->taken = NEW_ARRAY(bool, host->topology->counts[LEVEL_HWTHREAD]);
    if (host->busy_cpus)
        room_take_cpus(room, host->busy_cpus);
}

static bool plan_init(plan_t *plan, problem_t *problem)
{
    plan_intern(plan, xstrdup(""));
    plan->rooms = NEW_ARRAY(room_t, plan->pool->count);
    for (size_t i = 0; i < plan->pool->count; i++) {
        const char *name = plan->pool->hosts[i].entry->name;
        room_init(&plan->rooms[i], &plan->pool->hosts[i]);
        HASH_ADD_KEYPTR(hh, plan->rooms_by_name, name, strlen(name), &plan->rooms[i]);
    }
    if (plan->spec->restart.homes.count > 0)
        homes_find(plan);
    plan->policies = NEW_ARRAY(policy_t, plan->spec->segment_count);
    plan->ranks_before = NEW_ARRAY(size_t, plan->spec->segment_count);
    for (size_t i = 1; i < plan->spec->segment_count; i++)
        plan->ranks_before[i] = plan->ranks_before[i - 1] + plan->spec->segments[i - 1].count;
    for (size_t i = 0; i < plan->spec->segment_count; i++)
        if (!policy_parse(plan->spec, &plan->spec->segments[i], &plan->policies[i], problem))
            return false;
    return true;
}

static void plan_clear(plan_t *plan)
{
    HASH_CLEAR(hh, plan->rooms_by_name);
    HASH_DESTROY(plan->text_numbers, free);
    HASH_DESTROY(plan->cpus_numbers, free);
    for (size_t i = 0; i < plan->pool->count; i++) {
        free(plan->rooms[i].taken);
        free(plan->rooms[i].gpu_users);
    }
    for (size_t i = 0; i < plan->spec->segment_count; i++)
        free(plan->policies[i].cpu_list);
    for (size_t i = 0; i < plan->deal_count; i++)
        free(plan->deals[i].turns);
    free(plan->homes);
    free(plan->rooms);
    free(plan->policies);
    free(plan->ranks_before);
    free(plan->deals);
    free(plan->seats);
    strv_clear(&plan->texts);
}

/* Segments that can go only to certain hosts choose first; those that take what is left, last. */
typedef enum { NEEDS_GPUS, NAMES_HOSTS, GOES_ANYWHERE, TAKES_THE_REST, PRECEDENCES } precedence_t;

static precedence_t precedence(const plan_t *plan, size_t index)
{
    const segment_t *segment = &plan->spec->segments[index];
    if (plan->policies[index].gpus_per_rank > 0)
        return NEEDS_GPUS;
    return segment->count == 0        ? TAKES_THE_REST
           : segment->hosts.count > 0 ? NAMES_HOSTS
                                      : GOES_ANYWHERE;
}

static int in_rank_order(const void *a, const void *b)
{
    const seat_t *left = a, *right = b;
    if (left->segment != right->segment)
        return left->segment < right->segment ? -1 : 1;
    for (size_t i = 0; i < COUNT_OF(left->order); i++)
        if (left->order[i] != right->order[i])
            return left->order[i] < right->order[i] ? -1 : 1;
    return 0;
}

/* The policy has ordered the seats of the latest deal. In that order they get the numbers that a
 * restart has fixed, so a rank that returns to its host also returns to its cores. */
static void number_as_before(plan_t *plan, const dealt_t *deal)
{
    seat_t *seats = plan->seats + plan->seat_count - deal->count;
    qsort(seats, deal->count, sizeof *seats, in_rank_order);
    for (uint32_t i = 0; i < deal->count; i++)
        memcpy(seats[i].order, (uint32_t[3]){deal->turns[i]}, sizeof seats[i].order);
}

static bool deal_and_seat(plan_t *plan, problem_t *problem)
{
    for (precedence_t turn = 0; turn < PRECEDENCES; turn++)
        for (uint32_t i = 0; i < plan->spec->segment_count; i++)
            if (precedence(plan, i) == turn && !deal_segment(plan, i, problem))
                return false;
    for (size_t i = 0; i < plan->deal_count; i++) {
        if (!seat_ranks(plan, &plan->deals[i], problem))
            return false;
        if (plan->homes)
            number_as_before(plan, &plan->deals[i]);
    }
    return true;
}

/* They are usually in order already, and qsort would take time and memory to find that out. */
static void sort_seats(plan_t *plan)
{
    size_t ordered = 1;
    while (ordered < plan->seat_count &&
           in_rank_order(&plan->seats[ordered - 1], &plan->seats[ordered]) <= 0)
        ordered++;
    if (ordered < plan->seat_count)
        qsort(plan->seats, plan->seat_count, sizeof *plan->seats, in_rank_order);
}

/* These bindings depend on the ranks' order. */
static bool bind_the_rest(plan_t *plan, map_t *map, problem_t *problem)
{
    for (uint32_t rank = 0; rank < map->size; rank++)
        map->host[rank] = plan->seats[rank].room;
    roster_t roster = roster_create(map, (uint32_t) plan->pool->count);
    seat_t **seats = NEW_ARRAY(seat_t *, map->size);
    for (uint32_t i = 0; i < map->size; i++)
        seats[i] = &plan->seats[roster.ranks[i]];
    bool ok = true;
    for (uint32_t room = 0; ok && room < plan->pool->count; room++) {
        seat_t **own = seats + roster.start[room];
        ok = plan->spec->pin_count > 0 ||
             bind_by_pattern(plan, &plan->rooms[room], own, roster_count(&roster, room), problem);
        share_cores(plan, &plan->rooms[room], own, roster_count(&roster, room));
    }
    free(seats);
    roster_clear(&roster);
    return ok;
}

static bool draw_map(plan_t *plan, map_t *map, problem_t *problem)
{
    uint32_t size = (uint32_t) plan->seat_count;
    *map = (map_t){.size = size,
                   .host = NEW_ARRAY(uint32_t, size),
                   .program = NEW_ARRAY(uint32_t, size),
                   .cpus = NEW_ARRAY(uint32_t, size),
                   .gpus = NEW_ARRAY(uint32_t, size),
                   .unbound = NEW_ARRAY(uint32_t, size),
                   .texts = {0}};
    sort_seats(plan);
    if (!bind_the_rest(plan, map, problem)) {
        map_clear(map);
        return false;
    }
    for (uint32_t rank = 0; rank < size; rank++) {
        const seat_t *seat = &plan->seats[rank];
        map->host[rank] = plan->rooms[seat->room].host->id;
        map->program[rank] = seat->segment;
        map->cpus[rank] = seat->cpus;
        map->gpus[rank] = seat->gpus;
        map->unbound[rank] = seat->unbound;
    }
    map->texts = plan->texts;
    plan->texts = (strv_t){0};
    return true;
}

bool rmaps_place(const job_spec_t *spec, const map_pool_t *pool, map_t *map, problem_t *problem)
{
    plan_t plan = {.spec = spec, .pool = pool};
    bool ok = plan_init(&plan, problem) && (spec->pin_count > 0 ? seat_pinned_ranks(&plan, problem)
                                                                : deal_and_seat(&plan, problem));
    ok = ok && draw_map(&plan, map, problem);
    plan_clear(&plan);
    return ok;
}
