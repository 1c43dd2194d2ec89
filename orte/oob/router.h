/* One daemon's place in the control tree: it forwards frames, and watches its neighbours' pulse.
 * Frames between two daemons keep their order. Loop thread only. */
#pragma once

#include "orte/oob/link.h"
#include "orte/oob/tree.h"

typedef struct router router_t;

typedef struct {
    void (*message)(void *context, message_t *message);
    /* The neighbour's link has been dropped. */
    void (*closed)(void *context, uint32_t daemon, const char *why);
    /* Nothing has come from it for the heartbeat timeout. Repeats for as long as that lasts. */
    void (*silent)(void *context, uint32_t daemon);
} router_handlers_t;

/* A timeout of 0 turns heartbeats off. */
router_t *router_create(tree_t tree, uint32_t self, double heartbeat_timeout,
                        const router_handlers_t *handlers, void *context);

/* Takes the link to the parent or a child. */
void router_attach(router_t *router, uint32_t daemon, link_t *link);
void router_drop(router_t *router, uint32_t daemon);
/* NULL unless it is an attached neighbour. */
link_t *router_link(const router_t *router, uint32_t daemon);
bool router_is_silent(const router_t *router, uint32_t daemon);
/* Starts counting its silence afresh. */
void router_forgive(router_t *router, uint32_t daemon);
size_t router_child_links(const router_t *router);

/* Finishes the message and sends it. DAEMON_ALL means this daemon and all below it. A message to
 * oneself arrives later, from the loop. One with no route is dropped. */
void router_send(router_t *router, uint32_t destination, packer_t *message);
