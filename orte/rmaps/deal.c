/* How many ranks of a segment each host gets. */
#include "opal/util/bounds.h"
#include "opal/util/text.h"
#include "orte/rmaps/plan.h"

#define UNLIMITED UINT32_MAX

/* What can hold a host back. Dealing starts within all of them and drops those that it may. */
typedef enum { BY_PATTERN, BY_MAX_SLOTS, BY_SLOTS, BY_CPUS, BY_GPUS, BY_HOMES, LIMITS } limit_t;

#define ALL_LIMITS ((1U << LIMITS) - 1)

typedef struct {
    uint32_t room;
    uint32_t most[LIMITS]; /* ranks */
    uint32_t dealt;
    bool lost_slots; /* to other segments */
    uint32_t *turns; /* as in dealt_t */
    size_t turn_count;
} hand_t;

typedef struct {
    plan_t *plan;
    const segment_t *segment;
    const policy_t *policy;
    hand_t *hands;
    size_t count;
    uint64_t wanted, left;
} table_t;

static uint32_t minus(uint32_t have, uint32_t used)
{
    return have > used ? have - used : 0;
}

static uint32_t threads_per_cpu(const topology_t *topology, const policy_t *policy)
{
    size_t cpus = topology->counts[policy->cpu_level];
    return cpus ? (uint32_t) (topology->counts[LEVEL_HWTHREAD] / cpus) : 1;
}

static uint32_t limit_by_cpus(const room_t *room, const policy_t *policy)
{
    if (policy->bind != BIND_LEVEL && policy->bind != BIND_LIST)
        return UNLIMITED;
    const topology_t *topology = room->host->topology;
    uint32_t width = MAX(policy->width, 1), total = 0;
    size_t count;
    const place_t **cpus = room_cpus(room, policy, &count);
    level_t level = policy->map_level < policy->cpu_level ? policy->map_level : LEVEL_HOST;
    for (size_t i = 0; i < topology->counts[level]; i++) {
        uint32_t free_here = 0;
        for (size_t j = 0; j < count; j++)
            free_here +=
                place_holds(&topology->places[level][i], cpus[j]) && room_is_free(room, cpus[j]);
        total += free_here / width;
    }
    free(cpus);
    uint32_t cpus_dealt = howmany(room->threads_dealt, threads_per_cpu(topology, policy));
    return minus(total, howmany(cpus_dealt, width));
}

static uint32_t limit_by_gpus(const room_t *room, const policy_t *policy)
{
    if (policy->gpus_per_rank == 0)
        return UNLIMITED;
    uint32_t unused = 0;
    for (size_t i = 0; i < room->host->gpus->count; i++)
        unused += room->gpu_users[i] == 0;
    return minus(unused, room->gpus_dealt) / policy->gpus_per_rank *
           (policy->by_gpu ? MAX(policy->per_place, 1) : 1);
}

static uint32_t limit_by_pattern(const table_t *table, const map_host_t *host)
{
    const policy_t *policy = table->policy;
    if ((policy->gpus_per_rank > 0 && host->gpus->count < policy->gpus_per_rank) ||
        (policy->no_local && host->id == 0))
        return 0;
    uint64_t most = table->segment->per_host && !table->plan->spec->wraps ? table->segment->per_host
                                                                          : UNLIMITED;
    if (policy->per_place && !policy->by_gpu)
        most = MIN(
            most,
            (uint64_t) policy->per_place *
                (policy->map_level == LEVEL_HOST ? 1 : host->topology->counts[policy->map_level]));
    return (uint32_t) most;
}

static uint32_t limit_by_slots(const table_t *table, const room_t *room, const host_entry_t *listed)
{
    const map_host_t *host = room->host;
    if (table->plan->spec->wraps && table->segment->per_host)
        return table->segment->per_host;
    uint32_t slots = minus(rmaps_slots(host, table->policy->cpu_level == LEVEL_HWTHREAD),
                           host->busy_slots + room->ranks);
    if (host->entry->slots == 0 &&
        (host->entry->slot_level == LEVEL_HOST || host->entry->slot_level >= LEVEL_CORE))
        slots /= MAX(table->policy->width, 1);
    return listed && listed->counted && listed->slots ? MIN(slots, listed->slots) : slots;
}

static void add_hand(table_t *table, uint32_t index, const host_entry_t *listed)
{
    const room_t *room = &table->plan->rooms[index];
    const map_host_t *host = room->host;
    uint32_t max_slots = host->entry->max_slots, slots = limit_by_slots(table, room, listed);
    *APPEND(table->hands, table->count) = (hand_t){
        .room = index,
        .most = {[BY_PATTERN] = limit_by_pattern(table, host),
                 [BY_MAX_SLOTS] =
                     max_slots ? minus(max_slots, host->busy_slots + room->ranks) : UNLIMITED,
                 [BY_SLOTS] = slots,
                 [BY_CPUS] = limit_by_cpus(room, table->policy),
                 [BY_GPUS] = limit_by_gpus(room, table->policy),
                 [BY_HOMES] = UNLIMITED},
        .dealt = 0,
        .lost_slots = slots < limit_by_slots(table, &(room_t){.host = host}, listed)};
}

static bool check_hardware(const policy_t *policy, const map_host_t *host, problem_t *problem)
{
    const topology_t *topology = host->topology;
    level_t levels[] = {policy->map_level,
                        policy->bind == BIND_LEVEL ? policy->bind_level : LEVEL_HOST};
    for (size_t i = 0; i < COUNT_OF(levels); i++)
        if (levels[i] != LEVEL_HOST && topology->counts[levels[i]] == 0)
            return refuse(problem, "%s has no %s; choose another object for --map-by or --bind-to",
                          host->entry->name, level_name(levels[i]));
    for (size_t i = 0; i < policy->cpu_count; i++)
        if (policy->cpu_list[i] >= topology->counts[policy->cpu_level])
            return refuse(problem, "%s has no %s %u, only 0-%zu", host->entry->name,
                          level_name(policy->cpu_level), policy->cpu_list[i],
                          topology->counts[policy->cpu_level] - 1);
    return true;
}

static bool lay_table(table_t *table, problem_t *problem)
{
    const hosts_t *listed = &table->segment->hosts;
    size_t count = listed->count ? listed->count : table->plan->pool->count;
    for (size_t i = 0; i < count; i++) {
        const room_t *room = listed->count
                                 ? plan_find_room(table->plan, listed->items[i]->name, problem)
                                 : &table->plan->rooms[i];
        if (!room || !check_hardware(table->policy, room->host, problem))
            return false;
        add_hand(table, (uint32_t) (room - table->plan->rooms),
                 listed->count ? listed->items[i] : NULL);
    }
    return true;
}

static uint32_t capacity(const hand_t *hand, unsigned limits)
{
    uint32_t most = UNLIMITED;
    for (limit_t limit = 0; limit < LIMITS; limit++)
        if (limits & 1U << limit)
            most = MIN(most, hand->most[limit]);
    return most;
}

static uint64_t total_capacity(const table_t *table, unsigned limits)
{
    uint64_t total = 0;
    for (size_t i = 0; i < table->count; i++)
        total += capacity(&table->hands[i], limits);
    return total;
}

/* How many ranks a host takes before it is the next one's turn. */
static uint32_t turn_size(const table_t *table, const hand_t *hand, unsigned limits)
{
    const policy_t *policy = table->policy;
    if (table->plan->spec->restart.only_to_spares && limits & 1U << BY_SLOTS)
        return UNLIMITED; /* one spare takes all the ranks of the host that it replaces */
    if (policy->deal == DEAL_SPAN && policy->map_level != LEVEL_HOST)
        return (uint32_t) table->plan->rooms[hand->room].host->topology->counts[policy->map_level];
    if (policy->deal != DEAL_FILL)
        return 1;
    if (limits & 1U << BY_SLOTS)
        return UNLIMITED;
    return table->plan->spec->wraps                        ? MAX(hand->most[BY_SLOTS], 1)
           : policy->per_place || table->segment->per_host ? UNLIMITED
                                                           : 1;
}

static void deal_within(table_t *table, unsigned limits)
{
    hand_t **open = NEW_ARRAY(hand_t *, table->count);
    for (size_t i = 0; i < table->count; i++)
        open[i] = &table->hands[i];
    for (size_t count = table->count, kept; count > 0 && table->left > 0; count = kept) {
        kept = 0;
        for (size_t i = 0; i < count; i++) {
            uint32_t space = minus(capacity(open[i], limits), open[i]->dealt);
            uint32_t given =
                (uint32_t) MIN(MIN(space, turn_size(table, open[i], limits)), table->left);
            open[i]->dealt += given;
            table->left -= given;
            if (given < space)
                open[kept++] = open[i];
        }
    }
    free(open);
}

/* The number of ranks when -n does not say. */
static uint64_t natural_count(const table_t *table)
{
    const policy_t *policy = table->policy;
    if (policy->by_gpu)
        return total_capacity(table, 1U << BY_PATTERN | 1U << BY_GPUS);
    if (policy->per_place || (table->segment->per_host && !table->plan->spec->wraps))
        return total_capacity(table, 1U << BY_PATTERN);
    return total_capacity(
        table, policy->width || policy->cpu_count ? ALL_LIMITS : ALL_LIMITS & ~(1U << BY_CPUS));
}

/* "n1: 2, n2: 4", of slots or of GPUs. */
static char *count_by_host(const table_t *table, limit_t limit)
{
    enum { SHOWN = 8 };
    draft_t draft;
    FILE *out = draft_open(&draft);
    for (size_t i = 0; i < MIN(table->count, SHOWN); i++) {
        const map_host_t *host = table->plan->rooms[table->hands[i].room].host;
        fprintf(out, "%s%s: %zu", i ? ", " : "", host->entry->name,
                limit == BY_GPUS ? host->gpus->count : table->hands[i].most[limit]);
    }
    if (table->count > SHOWN)
        fprintf(out, ", and %zu more hosts", table->count - SHOWN);
    return draft_close(&draft);
}

static limit_t find_culprit(const table_t *table, unsigned limits)
{
    static const limit_t order[] = {BY_GPUS, BY_PATTERN, BY_MAX_SLOTS, BY_SLOTS, BY_CPUS};
    uint64_t wanted = MAX(table->wanted, 1);
    if (table->policy->gpus_per_rank > 0 && total_capacity(table, 1U << BY_GPUS) == 0)
        return BY_GPUS;
    unsigned applied = 0;
    for (size_t i = 0; i < COUNT_OF(order); i++)
        if (total_capacity(table, applied |= limits & 1U << order[i]) < wanted)
            return order[i];
    return BY_SLOTS;
}

static const char *slot_origin(const table_t *table)
{
    const host_entry_t *entry =
        table->count ? table->plan->rooms[table->hands[0].room].host->entry : NULL;
    return entry && entry->slots && entry->origin ? entry->origin : "the number of cores";
}

static bool lost_slots_to_other_segments(const table_t *table)
{
    for (size_t i = 0; i < table->count; i++)
        if (table->hands[i].lost_slots)
            return true;
    return false;
}

static bool explain_shortage(const table_t *table, unsigned limits, problem_t *problem)
{
    const policy_t *policy = table->policy;
    limit_t culprit = find_culprit(table, limits);
    size_t wanted = MAX(table->wanted, 1),
           room = total_capacity(table,
                                 culprit == BY_SLOTS ? limits & ~(1U << BY_CPUS) : 1U << culprit);
    char *hosts = count_by_host(table, culprit);
    char *asked = xasprintf("%zu rank%s of %s", wanted, plural(wanted),
                            table->segment->program.argv.items[0]);
    if (culprit == BY_GPUS && total_capacity(table, 1U << BY_PATTERN) == 0)
        problem_set(
            problem, STATUS_REFUSED,
            "too few GPUs for %s with %u each (GPUs by host: %s); a host has those in "
            "CUDA_, ROCR_ or HIP_VISIBLE_DEVICES (from this program's -x, or its own), even "
            "if that is empty, or else in gpus=, or else those it shows",
            asked, policy->gpus_per_rank, hosts);
    else if (culprit == BY_GPUS)
        problem_set(problem, STATUS_REFUSED,
                    "too few GPUs for %s with %u each: those that are free serve %zu (GPUs by "
                    "host: %s); ask for fewer, or share them with --oversubscribe",
                    asked, policy->gpus_per_rank, room, hosts);
    else if (culprit == BY_PATTERN)
        problem_set(
            problem, STATUS_REFUSED,
            "no room for %s: -N, ppr or nolocal allows %zu (%s); raise it, lower -n or add hosts",
            asked, room, hosts);
    else if (culprit == BY_MAX_SLOTS)
        problem_set(
            problem, STATUS_REFUSED,
            "no room for %s: max_slots in the host file allows %zu (%s), even with --oversubscribe",
            asked, room, hosts);
    else if (culprit == BY_CPUS)
        problem_set(problem, STATUS_REFUSED,
                    "cannot bind %s to %u %s%s each: there is room for %zu (%s); use --bind-to "
                    "none, or --bind-to %s:overload-allowed",
                    asked, MAX(policy->width, 1), level_name(policy->cpu_level),
                    plural(MAX(policy->width, 1)), room, hosts, level_name(policy->cpu_level));
    else
        problem_set(
            problem, STATUS_REFUSED,
            "too few slots for %s: %zu %s free (%s; from %s%s); ask for fewer, add hosts or "
            "slots, or pass --oversubscribe",
            asked, room, room == 1 ? "is" : "are", hosts, slot_origin(table),
            lost_slots_to_other_segments(table) ? ", less those of other segments" : "");
    free(asked);
    free(hosts);
    return false;
}

/* NULL for a room that the segment may not use. The caller frees the array. */
static hand_t **hands_by_room(const table_t *table)
{
    hand_t **hands = NEW_ARRAY(hand_t *, table->plan->pool->count);
    for (size_t i = 0; i < table->count; i++)
        hands[table->hands[i].room] = &table->hands[i];
    return hands;
}

/* With each host held to its count in the sequence, dealing has only to check the other limits. */
static bool follow_sequence(table_t *table, uint32_t segment, problem_t *problem)
{
    sequence_t sequence;
    bool ok = sequence_make(table->plan, segment, &sequence, problem);
    hand_t **hands = hands_by_room(table);
    for (uint32_t turn = 0; ok && turn < sequence.count; turn++) {
        hand_t *hand = hands[sequence.rooms[turn]];
        *APPEND(hand->turns, hand->turn_count) = turn;
    }
    for (hand_t *hand = table->hands; hand < table->hands + table->count; hand++)
        for (limit_t limit = BY_PATTERN; limit <= BY_MAX_SLOTS; limit++)
            hand->most[limit] = (uint32_t) MIN(hand->most[limit], hand->turn_count);
    table->wanted = sequence.count;
    free(hands);
    free(sequence.rooms);
    return ok;
}

/* Returns the limits that the policy does not let it drop. */
static unsigned deal_what_is_left(table_t *table)
{
    const policy_t *policy = table->policy;
    unsigned limits = ALL_LIMITS;
    deal_within(table, limits);
    if (!policy->bind_demanded || policy->overload)
        deal_within(table, limits &= ~(1U << BY_CPUS));
    if (policy->oversubscribe || table->plan->spec->wraps)
        deal_within(table, limits &= ~(1U << BY_SLOTS));
    if (policy->oversubscribe)
        deal_within(table, limits &= ~(1U << BY_GPUS));
    return limits;
}

static bool deal_all(table_t *table, problem_t *problem)
{
    table->left = table->wanted = table->wanted ? table->wanted : natural_count(table);
    if (table->wanted + table->plan->dealt > MAX_RANKS)
        return refuse(problem, "the job would have more than the limit of %d ranks", MAX_RANKS);
    unsigned limits = deal_what_is_left(table);
    return (table->left == 0 && table->wanted > 0) || explain_shortage(table, limits, problem);
}

/* A rank of a restart that cannot return to its home. */
typedef struct {
    uint32_t home, turn;
} mover_t;

static int by_home(const void *a, const void *b)
{
    const mover_t *left = a, *right = b;
    if (left->home != right->home)
        return left->home < right->home ? -1 : 1;
    return (left->turn > right->turn) - (left->turn < right->turn);
}

/* Ranks that move leave room for those of other segments that are yet to return. */
static uint32_t limit_for_movers(const table_t *table, const hand_t *hand)
{
    const room_t *room = &table->plan->rooms[hand->room];
    if (room->is_avoided || (table->plan->spec->restart.only_to_spares && !room_is_spare(room)))
        return hand->dealt;
    bool may_overflow = table->policy->oversubscribe || table->plan->spec->wraps;
    return room->awaited > 0 && !may_overflow ? minus(hand->most[BY_SLOTS], room->awaited)
                                              : UNLIMITED;
}

/* Ranks that shared a host stay together, where there is room. */
static void deal_movers(table_t *table, mover_t *movers, size_t count)
{
    qsort(movers, count, sizeof *movers, by_home);
    for (hand_t *hand = table->hands; hand < table->hands + table->count; hand++)
        hand->most[BY_HOMES] = limit_for_movers(table, hand);
    table->left = count;
    deal_what_is_left(table);
    for (hand_t *hand = table->hands; hand < table->hands + table->count; hand++) {
        while (hand->turn_count < hand->dealt)
            *APPEND(hand->turns, hand->turn_count) = (movers++)->turn;
        if (hand->turn_count > 0)
            ids_sort_unique(hand->turns, hand->turn_count);
    }
}

/* For a restart: first the ranks that return to their homes, and then those that move. */
static bool deal_again(table_t *table, uint32_t segment, problem_t *problem)
{
    plan_t *plan = table->plan;
    hand_t **hands = hands_by_room(table);
    mover_t *movers = NULL;
    size_t mover_count = 0;
    for (uint32_t turn = 0; turn < table->wanted; turn++) {
        size_t rank = plan->ranks_before[segment] + turn;
        hand_t *hand = plan->homes[rank] == NO_ROOM ? NULL : hands[plan->homes[rank]];
        if (hand) {
            *APPEND(hand->turns, hand->turn_count) = turn;
            plan->rooms[hand->room].awaited--;
        } else {
            *APPEND(movers, mover_count) =
                (mover_t){.home = plan->spec->restart.homes.items[rank], .turn = turn};
        }
    }
    for (hand_t *hand = table->hands; hand < table->hands + table->count; hand++)
        hand->most[BY_HOMES] = (uint32_t) hand->turn_count;
    table->left = table->wanted - mover_count;
    deal_what_is_left(table);
    if (table->left == 0 && mover_count > 0)
        deal_movers(table, movers, mover_count);
    free(movers);
    free(hands);
    return table->left == 0 ||
           refuse(problem, "the ranks of %s do not fit on their earlier hosts and the spares",
                  table->segment->program.argv.items[0]);
}

static bool deal_afresh(table_t *table, uint32_t segment, problem_t *problem)
{
    return (!sequence_applies(table->plan, segment) || follow_sequence(table, segment, problem)) &&
           deal_all(table, problem);
}

static void book(const table_t *table, const hand_t *hand)
{
    const policy_t *policy = table->policy;
    room_t *room = &table->plan->rooms[hand->room];
    room->ranks += hand->dealt;
    if (hand->dealt > hand->most[BY_SLOTS] && !table->plan->spec->wraps)
        room->crowding = UNBOUND_PAST_SLOTS;
    else if (hand->dealt > hand->most[BY_CPUS])
        room->crowding = UNBOUND_PAST_CPUS;
    room->gpus_dealt += howmany(hand->dealt, policy->by_gpu ? MAX(policy->per_place, 1) : 1) *
                        policy->gpus_per_rank;
    if (hand->most[BY_CPUS] != UNLIMITED)
        room->threads_dealt +=
            hand->dealt * MAX(policy->width, 1) * threads_per_cpu(room->host->topology, policy);
    if (hand->dealt > 0)
        *APPEND(table->plan->deals, table->plan->deal_count) =
            (dealt_t){.segment = (uint32_t) (table->segment - table->plan->spec->segments),
                      .room = room,
                      .count = hand->dealt,
                      .slots = MAX(hand->most[BY_SLOTS], 1),
                      .turns = hand->turns};
    table->plan->dealt += hand->dealt;
}

bool deal_segment(plan_t *plan, uint32_t segment, problem_t *problem)
{
    table_t table = {.plan = plan,
                     .segment = &plan->spec->segments[segment],
                     .policy = &plan->policies[segment],
                     .wanted = plan->spec->segments[segment].count};
    bool ok = lay_table(&table, problem) &&
              (plan->homes ? deal_again : deal_afresh)(&table, segment, problem);
    for (size_t i = 0; i < table.count; i++) {
        if (ok)
            book(&table, &table.hands[i]);
        else
            free(table.hands[i].turns);
    }
    free(table.hands);
    return ok;
}
