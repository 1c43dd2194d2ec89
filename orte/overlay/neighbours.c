/* Tells a live link from a dead one. At each tick the daemon sends a heartbeat to every neighbour,
 * and adds one to the silence of each; any byte from a neighbour resets its silence. This file only
 * reports: daemon/uplink.c and daemon/downlinks.c decide, by the limits in timeouts.h.
 *
 * Silence is counted in this process's ticks, not by the clock, so time during which the process
 * was stopped or starved is never held against a neighbour. A new link does not reset the silence
 * until something arrives on it, so links that connect and carry nothing cannot keep a host alive.
 */
#include "orte/overlay/neighbours.h"

#include "opal/util/bounds.h"
#include "opal/util/containers.h"
#include "orte/overlay/timeouts.h"

typedef struct {
    neighbours_t *all;
    uint32_t daemon;
    link_t *link;
    uint32_t silent_ticks;
    bool was_missing; /* at the last tick */
    UT_hash_handle hh;
} neighbour_t;

struct neighbours {
    const neighbour_handlers_t *handlers;
    void *context;
    neighbour_t *table;
    const fleet_params_t *params;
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

bool neighbours_has(const neighbours_t *all, uint32_t daemon)
{
    return find(all, daemon) != NULL;
}

double neighbours_tick_seconds(const neighbours_t *all)
{
    double timeout = all->params->errmgr_heartbeat_timeout;
    return (timeout > 0 ? timeout : DEFAULT_TIMEOUT_SECONDS) / TICKS_PER_TIMEOUT;
}

static bool is_watched(const neighbour_t *neighbour)
{
    return !neighbour->link || neighbour->all->params->errmgr_heartbeat_timeout > 0;
}

static void keep_ticking(const neighbour_t *neighbour)
{
    neighbours_t *all = neighbour->all;
    if (is_watched(neighbour) && !timer_is_set(all->ticker))
        timer_set(all->ticker, neighbours_tick_seconds(all));
}

static uint32_t ticks_since_heard(neighbour_t *neighbour)
{
    if (!is_watched(neighbour) || (neighbour->link && link_was_heard(neighbour->link)))
        neighbour->silent_ticks = 0;
    return neighbour->silent_ticks;
}

static void set_link(neighbour_t *neighbour, link_t *link)
{
    ticks_since_heard(neighbour);
    link_abort(neighbour->link);
    neighbour->link = link;
    keep_ticking(neighbour);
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
    link_ending_t ending = link_ending(neighbour->link);
    set_link(neighbour, NULL);
    neighbour->all->handlers->closed(neighbour->all->context, neighbour->daemon, ending, why);
}

static neighbour_t *find_or_add(neighbours_t *all, uint32_t daemon)
{
    neighbour_t *neighbour = find(all, daemon);
    if (!neighbour) {
        neighbour = xmemdup(&(neighbour_t){.all = all, .daemon = daemon}, sizeof *neighbour);
        HASH_ADD(hh, all->table, daemon, sizeof daemon, neighbour);
    }
    return neighbour;
}

void neighbours_add(neighbours_t *all, uint32_t daemon, link_t *link)
{
    static const link_handlers_t handlers = {.frame = on_frame, .closed = on_closed};
    neighbour_t *neighbour = find_or_add(all, daemon);
    set_link(neighbour, link);
    if (link_seal_of(link) && !all->params->oob_seal_payloads)
        seal_leave_payloads_clear(link_seal_of(link));
    link_listen(link, MAX_FRAME_BYTES, &handlers, neighbour);
}

void neighbours_expect(neighbours_t *all, uint32_t daemon)
{
    keep_ticking(find_or_add(all, daemon));
}

void neighbours_disconnect(neighbours_t *all, uint32_t daemon)
{
    set_link(find_or_add(all, daemon), NULL);
}

uint32_t neighbours_silence(const neighbours_t *all, uint32_t daemon)
{
    neighbour_t *neighbour = find(all, daemon);
    return neighbour ? ticks_since_heard(neighbour) : 0;
}

bool neighbours_is_missing(const neighbours_t *all, uint32_t daemon)
{
    neighbour_t *neighbour = find(all, daemon);
    return neighbour && (!neighbour->link || ticks_since_heard(neighbour) >= STALLED_TICKS);
}

void neighbours_forgive(neighbours_t *all)
{
    for (neighbour_t *neighbour = all->table; neighbour; neighbour = neighbour->hh.next)
        neighbour->silent_ticks = 0;
}

static void on_tick(void *context)
{
    neighbours_t *all = context;
    uint32_t *missing = NULL; /* a handler may drop any neighbour */
    size_t count = 0;
    for (neighbour_t *neighbour = all->table; neighbour; neighbour = neighbour->hh.next) {
        link_send(neighbour->link, &(message_t){.type = MSG_HEARTBEAT});
        neighbour->silent_ticks = ticks_since_heard(neighbour) + 1;
        bool is_missing = neighbours_is_missing(all, neighbour->daemon);
        if (is_missing)
            *APPEND(missing, count) = neighbour->daemon;
        else if (neighbour->was_missing)
            all->handlers->back(all->context, neighbour->daemon);
        neighbour->was_missing = is_missing;
        keep_ticking(neighbour);
    }
    for (size_t i = 0; i < count; i++)
        if (neighbours_has(all, missing[i]))
            all->handlers->missed(all->context, missing[i]);
    free(missing);
}

neighbours_t *neighbours_create(loop_t *loop, const fleet_params_t *params,
                                const neighbour_handlers_t *handlers, void *context)
{
    neighbours_t *all = NEW(neighbours_t);
    *all = (neighbours_t){.handlers = handlers,
                          .context = context,
                          .params = params,
                          .ticker = watch_timer(loop, on_tick, all)};
    return all;
}

void neighbours_destroy(neighbours_t *all)
{
    HASH_DESTROY(all->table, neighbour_destroy);
    watch_destroy(all->ticker);
    free(all);
}
