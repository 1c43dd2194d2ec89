/* Silence is counted in our own ticks, not by the clock. So time during which this process was
 * stopped or starved is never held against a neighbour. */
#include "orte/overlay/neighbours.h"

#include "opal/util/bounds.h"
#include "opal/util/containers.h"

typedef struct {
    neighbours_t *all;
    uint32_t daemon;
    link_t *link;
    uint32_t silent_ticks;
    UT_hash_handle hh;
} neighbour_t;

struct neighbours {
    const neighbour_handlers_t *handlers;
    void *context;
    neighbour_t *table;
    double tick_seconds;
    watch_t *ticker;
};

static neighbour_t *find(const neighbours_t *all, uint32_t daemon)
{
    neighbour_t *neighbour;
    HASH_FIND(hh, all->table, &daemon, sizeof daemon, neighbour);
    return neighbour;
}

link_t *neighbours_link(const neighbours_t *all, uint32_t daemon)
{
    const neighbour_t *neighbour = find(all, daemon);
    return neighbour ? neighbour->link : NULL;
}

uint32_t *neighbours_below(const neighbours_t *all, uint32_t self, size_t *count)
{
    uint32_t *children = NEW_ARRAY(uint32_t, HASH_COUNT(all->table));
    *count = 0;
    for (const neighbour_t *neighbour = all->table; neighbour; neighbour = neighbour->hh.next)
        if (neighbour->daemon > self)
            children[(*count)++] = neighbour->daemon;
    return children;
}

static void neighbour_destroy(neighbour_t *neighbour)
{
    link_destroy(neighbour->link);
    free(neighbour);
}

void neighbours_drop(neighbours_t *all, uint32_t daemon)
{
    neighbour_t *neighbour = find(all, daemon);
    if (!neighbour)
        return;
    HASH_DEL(all->table, neighbour);
    neighbour_destroy(neighbour);
}

static bool on_frame(void *context, frame_t frame)
{
    const neighbour_t *neighbour = context;
    return neighbour->all->handlers->frame(neighbour->all->context, neighbour->daemon, frame);
}

static void on_closed(void *context, const char *why)
{
    neighbour_t *neighbour = context;
    link_destroy(neighbour->link);
    neighbour->link = NULL;
    neighbour->all->handlers->closed(neighbour->all->context, neighbour->daemon, why);
}

void neighbours_add(neighbours_t *all, uint32_t daemon, link_t *link)
{
    static const link_handlers_t handlers = {.frame = on_frame, .closed = on_closed};
    neighbours_drop(all, daemon);
    neighbour_t *neighbour = NEW(neighbour_t);
    *neighbour = (neighbour_t){.all = all, .daemon = daemon, .link = link};
    HASH_ADD(hh, all->table, daemon, sizeof daemon, neighbour);
    link_listen(link, MAX_FRAME_BYTES, &handlers, neighbour);
    if (all->tick_seconds > 0 && !timer_is_set(all->ticker))
        timer_set(all->ticker, all->tick_seconds);
}

static uint32_t ticks_since_heard(neighbour_t *neighbour)
{
    if (neighbour->link && link_was_heard(neighbour->link))
        neighbour->silent_ticks = 0;
    return neighbour->silent_ticks;
}

bool neighbours_is_silent(const neighbours_t *all, uint32_t daemon)
{
    neighbour_t *neighbour = find(all, daemon);
    return neighbour && ticks_since_heard(neighbour) >= TICKS_PER_TIMEOUT;
}

void neighbours_forgive(neighbours_t *all)
{
    for (neighbour_t *neighbour = all->table; neighbour; neighbour = neighbour->hh.next)
        neighbour->silent_ticks = 0;
}

static void on_tick(void *context)
{
    neighbours_t *all = context;
    uint32_t *silent = NULL; /* a handler may drop any neighbour */
    size_t count = 0;
    for (neighbour_t *neighbour = all->table; neighbour; neighbour = neighbour->hh.next) {
        link_send(neighbour->link, &(message_t){.type = MSG_HEARTBEAT});
        neighbour->silent_ticks = ticks_since_heard(neighbour) + 1;
        if (neighbour->silent_ticks >= TICKS_PER_TIMEOUT)
            *APPEND(silent, count) = neighbour->daemon;
    }
    if (all->table)
        timer_set(all->ticker, all->tick_seconds);
    for (size_t i = 0; i < count; i++)
        all->handlers->silent(all->context, silent[i]);
    free(silent);
}

neighbours_t *neighbours_create(loop_t *loop, double heartbeat_timeout,
                                const neighbour_handlers_t *handlers, void *context)
{
    neighbours_t *all = NEW(neighbours_t);
    *all = (neighbours_t){handlers, context, .tick_seconds = heartbeat_timeout / TICKS_PER_TIMEOUT,
                          .ticker = watch_timer(loop, on_tick, all)};
    return all;
}

void neighbours_destroy(neighbours_t *all)
{
    HASH_DESTROY(all->table, neighbour_destroy);
    watch_destroy(all->ticker);
    free(all);
}
