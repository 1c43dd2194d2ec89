/* The ranks of a restart go back to the hosts that they had. deal.c and pins.c find other hosts for
 * those that cannot. */
#include "orte/rmaps/plan.h"

/* The room of each host, by its id. The caller frees the array. */
static uint32_t *index_rooms(const plan_t *plan, uint32_t id_count)
{
    uint32_t *rooms = NEW_ARRAY(uint32_t, id_count);
    for (uint32_t id = 0; id < id_count; id++)
        rooms[id] = NO_ROOM;
    for (uint32_t i = 0; i < plan->pool->count; i++)
        if (plan->pool->hosts[i].id < id_count && !plan->rooms[i].is_avoided)
            rooms[plan->pool->hosts[i].id] = i;
    return rooms;
}

/* A rank file gives each rank its cores, so the ranks of one host move to one spare together. */
static void give_whole_spares(plan_t *plan, uint32_t *rooms)
{
    const idset_t *homes = &plan->spec->restart.homes;
    uint32_t spare = 0;
    for (size_t rank = 0; rank < homes->count; rank++) {
        uint32_t *room = &rooms[homes->items[rank]];
        for (; *room == NO_ROOM && spare < plan->pool->count; spare++)
            if (room_is_spare(&plan->rooms[spare]))
                *room = spare;
        plan->homes[rank] = *room;
    }
}

void homes_find(plan_t *plan)
{
    const restart_t *restart = &plan->spec->restart;
    uint32_t id_count = 0;
    for (size_t rank = 0; rank < restart->homes.count; rank++)
        id_count = MAX(id_count, restart->homes.items[rank] + 1);
    for (size_t i = 0; i < plan->pool->count; i++)
        plan->rooms[i].is_avoided = ids_find(restart->avoided.items, restart->avoided.count,
                                             plan->pool->hosts[i].id) != NULL;
    uint32_t *rooms = index_rooms(plan, id_count);
    plan->homes = NEW_ARRAY(uint32_t, restart->homes.count);
    for (size_t rank = 0; rank < restart->homes.count; rank++) {
        uint32_t room = plan->homes[rank] = rooms[restart->homes.items[rank]];
        if (room != NO_ROOM)
            plan->rooms[room].awaited = ++plan->rooms[room].returning;
    }
    if (plan->spec->pin_count > 0)
        give_whole_spares(plan, rooms);
    free(rooms);
}
