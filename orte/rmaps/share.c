/* The default binding: equal, topology-aligned shares of a host's free cores. */
#include "orte/rmaps/plan.h"

typedef struct {
    plan_t *plan;
    room_t *room;
    seat_t **waiting; /* in rank order */
    size_t count;
} queue_t;

/* Takes up to `most` free cores inside `within`, but none unless there are `least`. */
static hwloc_cpuset_t take_cores(room_t *room, hwloc_const_cpuset_t within, size_t least,
                                 size_t most)
{
    const topology_t *topology = room->host->topology;
    const place_t **cores = NEW_ARRAY(const place_t *, topology->counts[LEVEL_CORE]);
    size_t count = 0;
    for (size_t i = 0; i < topology->counts[LEVEL_CORE] && count < MAX(least, most); i++) {
        const place_t *core = &topology->places[LEVEL_CORE][i];
        if (room_is_free(room, core) && (!within || hwloc_bitmap_isincluded(core->cpuset, within)))
            cores[count++] = core;
    }
    hwloc_cpuset_t cpus = count >= least ? hwloc_bitmap_alloc() : NULL;
    for (size_t i = 0; cpus && i < count; i++) {
        room_take(room, cores[i]);
        hwloc_bitmap_or(cpus, cpus, cores[i]->cpuset);
    }
    free(cores);
    return cpus;
}

static void share_among(const queue_t *queue, seat_t **seats, size_t count,
                        hwloc_const_cpuset_t within, size_t most)
{
    hwloc_cpuset_t cpus = count ? take_cores(queue->room, within, count, most) : NULL;
    if (!cpus)
        return;
    const hwloc_cpuset_t *shares =
        count == 1 ? &cpus : topology_share(queue->room->host->topology, cpus, (uint32_t) count);
    for (size_t i = 0; i < count; i++) {
        seats[i]->cpus = plan_intern_cpus(queue->plan, queue->room, shares[i]);
        seats[i]->wants_share = false;
        seats[i]->unbound = UNBOUND_HAS_WHOLE_HOST;
    }
    hwloc_bitmap_free(cpus);
}

static bool has_gpu_in_one_corner(const queue_t *queue, const seat_t *seat)
{
    return seat->beside &&
           !hwloc_bitmap_isincluded(queue->room->host->topology->places[LEVEL_HOST]->cpuset,
                                    seat->beside);
}

/* Ranks whose GPUs sit beside the same cores divide those among themselves. */
static void share_beside_gpus(const queue_t *queue, size_t budget)
{
    bool has_others = queue->plan->pool->shared;
    for (size_t i = 0; i < queue->count; i++)
        has_others |= !has_gpu_in_one_corner(queue, queue->waiting[i]);
    seat_t **group = NEW_ARRAY(seat_t *, queue->count);
    for (size_t i = 0; i < queue->count; i++) {
        hwloc_const_cpuset_t corner = queue->waiting[i]->beside;
        if (!queue->waiting[i]->wants_share || !has_gpu_in_one_corner(queue, queue->waiting[i]))
            continue;
        size_t count = 0;
        for (size_t j = i; j < queue->count; j++)
            if (queue->waiting[j]->beside &&
                hwloc_bitmap_isequal(queue->waiting[j]->beside, corner))
                group[count++] = queue->waiting[j];
        share_among(queue, group, count, corner,
                    has_others ? budget * count / queue->count : SIZE_MAX);
    }
    free(group);
}

static void keep_waiting_ones(queue_t *queue)
{
    size_t kept = 0;
    for (size_t i = 0; i < queue->count; i++)
        if (queue->waiting[i]->wants_share)
            queue->waiting[kept++] = queue->waiting[i];
    queue->count = kept;
}

/* How many cores these ranks may have between them. */
static size_t core_budget(const queue_t *queue)
{
    const topology_t *topology = queue->room->host->topology;
    size_t cores = topology->counts[LEVEL_CORE], unused = 0;
    for (size_t i = 0; i < cores; i++)
        unused += room_is_free(queue->room, &topology->places[LEVEL_CORE][i]);
    if (!queue->plan->pool->shared)
        return unused;
    return MIN(unused, MAX(cores / rmaps_slots(queue->room->host, false), 1) * queue->count);
}

void share_cores(plan_t *plan, room_t *room, seat_t **seats, size_t count)
{
    queue_t queue = {.plan = plan, .room = room, .waiting = seats, .count = count};
    keep_waiting_ones(&queue);
    if (queue.count == 0 || room->crowding ||
        room->ranks > room->host->topology->counts[LEVEL_CORE] || core_budget(&queue) < queue.count)
        return;
    share_beside_gpus(&queue, core_budget(&queue));
    keep_waiting_ones(&queue);
    share_among(&queue, queue.waiting, queue.count, NULL, core_budget(&queue));
}
