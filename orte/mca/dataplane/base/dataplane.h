/* Messages from daemon to daemon, delivered once and in each sender's order. Loop thread only.
 *
 * The best transport is opened on first use. Two daemons that have something to say swap addresses
 * over the control tree, then hellos over the new link, and messages wait for that. Each is
 * numbered and kept until acknowledged, so a link that never comes up, breaks or goes quiet is
 * replaced by the relaying transport without losing any.
 */
#pragma once

#include "opal/util/loop.h"
#include "orte/mca/dataplane/base/transport.h"
#include "orte/overlay/overlay.h"
#include "orte/proto/fleet.h"

typedef struct dataplane dataplane_t;

typedef struct {
    /* `source` is the peer. It may send. */
    message_fn *deliver;
    /* Nothing can be sent to this peer, or with DAEMON_ALL to any. It must not send. */
    void (*fault)(void *context, uint32_t peer, const problem_t *problem);
    /* Called once, on first use. */
    transport_choice_t (*choose)(void *context, problem_t *problem);
} dataplane_handlers_t;

/* Loads nothing yet. Borrows the overlay. */
dataplane_t *dataplane_create(overlay_t *overlay, const dataplane_handlers_t *handlers,
                              void *context);
void dataplane_destroy(dataplane_t *plane);

/* Opens the transport now, so that the first message need not wait for that. */
void dataplane_warm_up(dataplane_t *plane);

/* Its tail may have up to MAX_PAYLOAD_BYTES. */
void dataplane_send(dataplane_t *plane, uint32_t peer, const message_t *message);

/* For MSG_ADDRESS and MSG_RELAY. */
void dataplane_handle(dataplane_t *plane, const message_t *message);

/* For MSG_REROUTED: repeats what has gone by the control tree, and may not have arrived. */
void dataplane_resend(dataplane_t *plane);

/* Drops all that is kept for a daemon that was lost. */
void dataplane_forget(dataplane_t *plane, uint32_t peer);

/* Whether it has been forgotten, or has had a fault. What is sent to it is dropped. */
bool dataplane_is_gone(dataplane_t *plane, uint32_t peer);

typedef enum { ROUTE_UNSETTLED, ROUTE_DIRECT, ROUTE_BLOCKED, ROUTE_NO_TRANSPORT } route_t;

/* How messages get to a peer. The first call sets about finding a way, as a message would. */
route_t dataplane_probe(dataplane_t *plane, uint32_t peer);
