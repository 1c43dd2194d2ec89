#include "orte/oob/router.h"

#include "opal/util/bounds.h"
#include "opal/util/loop.h"

/* Silence is counted in our own ticks, not by the clock. So time during which this process was
 * stopped or starved is never held against a neighbour. */
typedef struct {
    router_t *router;
    uint32_t daemon;
    link_t *link;
    uint32_t silent_ticks;
} neighbour_t;

struct router {
    tree_t tree;
    uint32_t self;
    const router_handlers_t *handlers;
    void *context;
    neighbour_t *neighbours; /* the children, then the parent */
    uint32_t child_count;
    size_t child_links;
    double tick_seconds;
    watch_t *ticker;
};

typedef struct {
    router_t *router;
    bytes_t *frame;
} loopback_t;

static neighbour_t *find_neighbour(const router_t *router, uint32_t daemon)
{
    uint32_t index = daemon - tree_first_child(router->tree, router->self);
    if (index < router->child_count)
        return &router->neighbours[index];
    bool is_parent =
        router->self != DAEMON_HEAD && daemon == tree_parent(router->tree, router->self);
    return is_parent ? &router->neighbours[router->child_count] : NULL;
}

link_t *router_link(const router_t *router, uint32_t daemon)
{
    const neighbour_t *neighbour = find_neighbour(router, daemon);
    return neighbour ? neighbour->link : NULL;
}

static void forward(router_t *router, uint32_t destination, bytes_t *frame)
{
    if (destination == DAEMON_ALL) {
        for (uint32_t i = 0; i < router->child_count; i++)
            if (router->neighbours[i].link)
                link_send_frame(router->neighbours[i].link, frame);
    } else if (destination != router->self && destination < router->tree.size) {
        link_t *link = router_link(router, tree_next_hop(router->tree, router->self, destination));
        if (link)
            link_send_frame(link, frame);
    }
}

static bool is_for_us(const router_t *router, uint32_t destination)
{
    return destination == router->self || destination == DAEMON_ALL;
}

static void on_loopback(void *context)
{
    loopback_t *loopback = context;
    message_t message = message_open(loopback->frame);
    loopback->router->handlers->message(loopback->router->context, &message);
    bytes_unref(loopback->frame);
    free(loopback);
}

void router_send(router_t *router, uint32_t destination, packer_t *message)
{
    bytes_t *frame = message_finish(message, router->self, destination);
    forward(router, destination, frame);
    if (is_for_us(router, destination))
        loop_post(on_loopback, xmemdup(&(loopback_t){router, frame}, sizeof(loopback_t)));
    else
        bytes_unref(frame);
}

static void on_message(void *context, message_t *message)
{
    router_t *router = ((neighbour_t *) context)->router;
    if (message->type == MSG_HEARTBEAT || message->source >= router->tree.size)
        return;
    forward(router, message->destination, message->frame);
    if (is_for_us(router, message->destination))
        router->handlers->message(router->context, message);
}

static void on_closed(void *context, const char *why)
{
    neighbour_t *neighbour = context;
    router_t *router = neighbour->router;
    router_drop(router, neighbour->daemon);
    router->handlers->closed(router->context, neighbour->daemon, why);
}

static uint32_t ticks_since_heard(neighbour_t *neighbour)
{
    if (link_was_heard(neighbour->link))
        neighbour->silent_ticks = 0;
    return neighbour->silent_ticks;
}

bool router_is_silent(const router_t *router, uint32_t daemon)
{
    return router_link(router, daemon) &&
           ticks_since_heard(find_neighbour(router, daemon)) >= TICKS_PER_TIMEOUT;
}

void router_forgive(router_t *router, uint32_t daemon)
{
    find_neighbour(router, daemon)->silent_ticks = 0;
}

static void on_tick(void *context)
{
    router_t *router = context;
    timer_set(router->ticker, router->tick_seconds);
    for (neighbour_t *neighbour = router->neighbours;
         neighbour <= router->neighbours + router->child_count; neighbour++) {
        if (!neighbour->link)
            continue;
        link_send_bare(neighbour->link, MSG_HEARTBEAT);
        neighbour->silent_ticks = ticks_since_heard(neighbour) + 1;
        if (neighbour->silent_ticks >= TICKS_PER_TIMEOUT)
            router->handlers->silent(router->context, neighbour->daemon);
    }
}

router_t *router_create(tree_t tree, uint32_t self, double heartbeat_timeout,
                        const router_handlers_t *handlers, void *context)
{
    router_t *router = NEW(router_t);
    uint32_t child_count = tree_child_count(tree, self);
    *router = (router_t){tree,
                         self,
                         handlers,
                         context,
                         NEW_ARRAY(neighbour_t, child_count + 1),
                         child_count,
                         .tick_seconds = heartbeat_timeout / TICKS_PER_TIMEOUT,
                         .ticker = watch_timer(on_tick, router)};
    if (heartbeat_timeout > 0 && tree.size > 1)
        timer_set(router->ticker, router->tick_seconds);
    return router;
}

void router_attach(router_t *router, uint32_t daemon, link_t *link)
{
    static const link_handlers_t handlers = {on_message, on_closed};
    neighbour_t *neighbour = find_neighbour(router, daemon);
    *neighbour = (neighbour_t){router, daemon, link, 0};
    router->child_links += daemon > router->self;
    link_listen(link, MAX_FRAME_BYTES, &handlers, neighbour);
}

void router_drop(router_t *router, uint32_t daemon)
{
    neighbour_t *neighbour = find_neighbour(router, daemon);
    if (!neighbour || !neighbour->link)
        return;
    link_destroy(neighbour->link);
    neighbour->link = NULL;
    router->child_links -= daemon > router->self;
}

size_t router_child_links(const router_t *router)
{
    return router->child_links;
}
