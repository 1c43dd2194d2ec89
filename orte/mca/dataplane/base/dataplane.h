/* Messages from daemon to daemon, delivered once and in each sender's order. Loop thread only.
 *
 * The best transport is opened on first use. Two daemons that have something to say swap addresses
 * over the control tree, then hellos over the new link, and messages wait for that. Each is
 * numbered and kept until acknowledged, so a link that never comes up, breaks or goes quiet is
 * replaced by the relaying transport without losing any.
 */
#pragma once

#include "opal/util/loop.h"
#include "orte/oob/fleet.h"
#include "orte/oob/router.h"

enum { DATAPLANE_LONGEST_HEADER = 256 };

typedef struct dataplane dataplane_t;

typedef struct {
    /* `message` is the sender's header and body, one after the other. It may send. */
    void (*deliver)(void *context, uint32_t peer, span_t message);
    /* Something cannot be sent, and no transport is left to try. It must not send. */
    void (*fault)(void *context, const problem_t *problem);
    /* The first transport is about to be loaded. */
    callback_fn *opening;
} dataplane_handlers_t;

/* Loads nothing yet. Borrows the fleet and the router. */
dataplane_t *dataplane_create(const fleet_t *fleet, uint32_t self, router_t *router,
                              const dataplane_handlers_t *handlers, void *context);

/* Opens the transport now, so that the first message need not wait for that. */
void dataplane_warm_up(dataplane_t *plane);

/* Finishes `header`, and takes a reference to the body's owner. */
void dataplane_send(dataplane_t *plane, uint32_t peer, packer_t *header, span_t body);

/* For MSG_ADDRESS and MSG_RELAY. */
void dataplane_handle(dataplane_t *plane, message_t *message);

/* Drops all that is kept for a daemon that was lost. */
void dataplane_forget(dataplane_t *plane, uint32_t peer);
