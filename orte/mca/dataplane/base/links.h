/* Which route leads to each peer just now. Private to the base.
 *
 * Two daemons try the routes in order, in numbered attempts. Either may give an attempt up, and the
 * other follows to the higher number. In an attempt they swap addresses over the control tree, and
 * then hellos over the new link. The first messages wait for that; once an attempt has failed or is
 * slow, they are relayed meanwhile. A pair that has lost a better route tries all of them again
 * when it next has traffic, after a pause that doubles each time.
 */
#pragma once

#include "orte/mca/dataplane/base/routes.h"
#include "orte/overlay/overlay.h"

/* Waiting is counted in ticks, so a job that was suspended does not find its links overdue. */
#define TICK_SECONDS 0.25
/* Stands for a route while messages have to wait. */
#define NO_ROUTE_YET ROUTES

typedef struct links links_t;

typedef struct {
    /* Must send a hello with the attempt's number over the peer's new link. */
    void (*greet)(void *context, uint32_t peer, uint64_t attempt);
    /* There is a new route, and what was sent before may be lost. */
    void (*rerouted)(void *context, uint32_t peer);
    /* Whether the peer is known to have read all the data that has gone over its link. */
    bool (*is_drained)(void *context, uint32_t peer);
    /* No route is left, as relaying is not allowed. */
    void (*failed)(void *context, uint32_t peer, const char *why);
    /* RDMA has failed between two hosts that have it, and TCP has not. */
    callback_fn *rdma_is_blocked;
} links_handlers_t;

/* Borrows its arguments. `timeout` is how long a link may take to come up. */
links_t *links_create(overlay_t *overlay, const transport_choice_t *choice,
                      const transport_host_t *host, routes_t *routes, double timeout,
                      const links_handlers_t *handlers, void *context);
void links_destroy(links_t *links);

route_t links_route(links_t *links, uint32_t peer);
/* True if there is no link, and none has been asked for. */
bool links_is_idle(links_t *links, uint32_t peer);
/* False while an attempt is under way. */
bool links_is_settled(links_t *links, uint32_t peer);
/* Whether both ends have a better route than the one in use. */
bool links_is_degraded(links_t *links, uint32_t peer);
/* Whether any peer is linked by TCP because RDMA has failed. */
bool links_rdma_is_blocked(const links_t *links);

/* There is traffic with this peer: finds a route, or tries for a better one if that is due. */
void links_use(links_t *links, uint32_t peer);
/* Gives up the present link, or the attempt at one. */
void links_fail(links_t *links, uint32_t peer, const char *why);
/* The same for a link that has broken with nothing on its way. A peer that exits breaks its links,
 * so no new one is made until it is needed. */
void links_fail_idle(links_t *links, uint32_t peer, const char *why);
/* Closes the link to a lost peer, for good. */
void links_forget(links_t *links, uint32_t peer);

void links_take_offer(links_t *links, uint32_t peer, const link_offer_t *offer);
void links_take_hello(links_t *links, uint32_t peer, uint64_t attempt);
/* As for route_change_fn. */
void links_review(links_t *links, bool has_recovered);
/* Call it after a reconnection, in which the control tree may have lost offers. */
void links_repeat_offers(links_t *links);
