/* Hosts in the order that they were named, repeats and all: for --map-by seq, where each mention
 * is one rank, and for Hydra's users, to whom each is a turn of its own. */
#include "opal/util/bounds.h"
#include "orte/rmaps/plan.h"

static const hosts_t *listing_of(const plan_t *plan, uint32_t segment)
{
    const hosts_t *own = &plan->request->segments[segment].hosts;
    return own->count > 0 ? own : plan->pool->listing;
}

bool sequence_applies(const plan_t *plan, uint32_t segment)
{
    const policy_t *policy = &plan->policies[segment];
    const hosts_t *listing = listing_of(plan, segment);
    return listing && (policy->deal == DEAL_SEQUENCE ||
                       (plan->request->wraps && listing->mention_count > listing->count &&
                        policy->deal == DEAL_FILL && !policy->per_place && !policy->by_gpu));
}

/* One lap: a room for each rank. No job has more than the limit, so it may stop there. */
static sequence_t make_lap(const plan_t *plan, uint32_t segment, size_t most)
{
    const hosts_t *listing = listing_of(plan, segment);
    const policy_t *policy = &plan->policies[segment];
    uint32_t per_host = plan->request->segments[segment].per_host;
    sequence_t lap = {0};
    for (size_t i = 0; i < listing->mention_count; i++) {
        const mention_t *mention = &listing->mentions[i];
        const room_t *room = plan_find_room(plan, mention->entry->name, &(problem_t){0});
        uint32_t ranks = policy->deal == DEAL_SEQUENCE ? 1 : per_host ? per_host : mention->slots;
        if (!room || (policy->no_local && room->host->id == 0))
            continue;
        for (; ranks > 0 && lap.count < most; ranks--)
            *APPEND(lap.rooms, lap.count) = (uint32_t) (room - plan->rooms);
    }
    return lap;
}

/* A segment that names no hosts goes on where those before it have stopped. */
static size_t ranks_before(const plan_t *plan, uint32_t segment)
{
    size_t count = 0;
    for (uint32_t i = 0; plan->request->segments[segment].hosts.count == 0 && i < segment; i++)
        count += plan->request->segments[i].count;
    return count;
}

bool sequence_make(const plan_t *plan, uint32_t segment, sequence_t *sequence, problem_t *problem)
{
    size_t skipped = ranks_before(plan, segment), wanted = plan->request->segments[segment].count;
    sequence_t lap =
        make_lap(plan, segment, MIN(wanted ? skipped + wanted : SIZE_MAX, MAX_RANKS + 1));
    size_t left = lap.count - MIN(skipped, lap.count);
    *sequence = (sequence_t){.count = wanted ? wanted : left};
    bool ok = (sequence->count > 0 && sequence->count <= left) ||
              (plan->request->wraps && wanted > 0 && lap.count > 0);
    sequence->rooms = NEW_ARRAY(uint32_t, sequence->count);
    for (size_t i = 0; ok && i < sequence->count; i++)
        sequence->rooms[i] = lap.rooms[(skipped + i) % lap.count];
    free(lap.rooms);
    return ok || refuse(problem,
                        "each rank takes the next host in the list, and %zu %s left for %zu of %s; "
                        "name a host for each rank, or lower -n",
                        left, left == 1 ? "is" : "are", MAX(wanted, 1),
                        plan->request->segments[segment].program.argv.items[0]);
}
