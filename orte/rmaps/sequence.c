/* Hosts in the order that they were named, repeats and all: for --map-by seq, where each mention
 * is one rank, and for Hydra's users, to whom each is a turn of its own. */
#include "opal/util/bounds.h"
#include "orte/rmaps/plan.h"

static const hosts_t *listing_of(const plan_t *plan, uint32_t segment)
{
    const hosts_t *own = &plan->spec->segments[segment].hosts;
    return own->count > 0 ? own : plan->pool->listing;
}

/* To Hydra, mentions of one host in a row are one. */
static bool continues_turn(const hosts_t *listing, size_t index)
{
    return index > 0 && listing->mentions[index].entry == listing->mentions[index - 1].entry;
}

static bool comes_back_to_a_host(const hosts_t *listing)
{
    size_t turns = 0;
    for (size_t i = 0; i < listing->mention_count; i++)
        turns += !continues_turn(listing, i);
    return turns > listing->count;
}

/* Hydra deals the ranks of all segments in one round. Where other jobs hold slots, it is the free
 * ones that count instead, unless -ppn says how many. */
static bool continues_round(const plan_t *plan, uint32_t index)
{
    const segment_t *segment = &plan->spec->segments[index];
    if (index == 0 || segment->count == 0 || segment->hosts.count > 0 ||
        plan->policies[index].gpus_per_rank)
        return false;
    for (size_t i = 0; i < plan->pool->count && !segment->per_host; i++)
        if (plan->pool->hosts[i].busy_slots > 0)
            return false;
    return true;
}

bool sequence_applies(const plan_t *plan, uint32_t segment)
{
    const policy_t *policy = &plan->policies[segment];
    const hosts_t *listing = listing_of(plan, segment);
    return listing && (policy->deal == DEAL_SEQUENCE ||
                       (plan->spec->wraps &&
                        (comes_back_to_a_host(listing) || continues_round(plan, segment)) &&
                        policy->deal == DEAL_FILL && !policy->per_place && !policy->by_gpu));
}

/* One lap: a room for each rank. No job has more than the limit, so it may stop there. */
static sequence_t make_lap(const plan_t *plan, uint32_t segment)
{
    const hosts_t *listing = listing_of(plan, segment);
    const policy_t *policy = &plan->policies[segment];
    uint32_t per_host = plan->spec->segments[segment].per_host;
    sequence_t lap = {0};
    for (size_t i = 0; i < listing->mention_count; i++) {
        const mention_t *mention = &listing->mentions[i];
        const room_t *room = plan_find_room(plan, mention->entry->name, &(problem_t){0});
        if (!room || (policy->no_local && room->host->id == 0))
            continue;
        uint32_t slots = listing->mention_count > listing->count
                             ? mention->slots
                             : rmaps_slots(room->host, policy->cpu_level == LEVEL_HWTHREAD);
        uint32_t ranks = policy->deal == DEAL_SEQUENCE ? 1
                         : !per_host                   ? slots
                         : continues_turn(listing, i)  ? 0
                                                       : per_host;
        for (; ranks > 0 && lap.count <= MAX_RANKS; ranks--)
            *APPEND(lap.rooms, lap.count) = (uint32_t) (room - plan->rooms);
    }
    return lap;
}

/* A segment that names no hosts goes on where those before it have stopped. */
static size_t ranks_before(const plan_t *plan, uint32_t segment)
{
    return plan->spec->segments[segment].hosts.count == 0 ? plan->ranks_before[segment] : 0;
}

/* Goes round the lap as often as it takes, past hosts that have reached their max_slots. */
static bool wrap(const plan_t *plan, const sequence_t *lap, size_t skipped, sequence_t *sequence)
{
    uint32_t *given = NEW_ARRAY(uint32_t, plan->pool->count);
    size_t filled = 0;
    for (size_t at = skipped, passed = 0; filled < sequence->count && passed < lap->count; at++) {
        uint32_t index = lap->rooms[at % lap->count];
        const room_t *room = &plan->rooms[index];
        uint32_t most = room->host->entry->max_slots;
        passed++;
        if (!most || given[index] + room->ranks + room->host->busy_slots < most) {
            sequence->rooms[filled++] = index;
            given[index]++;
            passed = 0;
        }
    }
    free(given);
    return filled == sequence->count;
}

bool sequence_make(const plan_t *plan, uint32_t segment, sequence_t *sequence, problem_t *problem)
{
    const char *program = plan->spec->segments[segment].program.argv.items[0];
    size_t skipped = ranks_before(plan, segment), wanted = plan->spec->segments[segment].count;
    sequence_t lap = make_lap(plan, segment);
    size_t left = lap.count - MIN(skipped, lap.count);
    *sequence = (sequence_t){NEW_ARRAY(uint32_t, wanted ? wanted : left), wanted ? wanted : left};
    bool ok = sequence->count > 0 && sequence->count <= left;
    if (plan->spec->wraps && wanted > 0)
        ok = wrap(plan, &lap, skipped, sequence) ||
             refuse(problem,
                    "no room for %zu ranks of %s: max_slots or nolocal allows fewer; lower -n, or "
                    "add hosts",
                    wanted, program);
    else if (ok)
        memcpy(sequence->rooms, lap.rooms + skipped, sequence->count * sizeof *lap.rooms);
    else
        problem_set(problem, STATUS_REFUSED,
                    "each rank takes the next host in the list, and %zu %s left for %zu of %s; "
                    "name a host for each rank, or lower -n",
                    left, left == 1 ? "is" : "are", MAX(wanted, 1), program);
    free(lap.rooms);
    return ok;
}
