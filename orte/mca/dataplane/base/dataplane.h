/* Messages from daemon to daemon, delivered once and in each sender's order. Loop thread only.
 *
 * The transport is loaded on first use, and links.h finds a route to each peer. Each message is
 * numbered and kept until acknowledged, so a link that never comes up, breaks or goes quiet is
 * replaced without losing any.
 */
#pragma once

#include "opal/util/loop.h"
#include "orte/mca/dataplane/base/transport.h"
#include "orte/overlay/overlay.h"
#include "orte/proto/fleet.h"

typedef struct dataplane dataplane_t;

typedef struct {

    /* Messages cannot get through to this peer, or from it, for now. The handler must not send. */
    void (*fault)(void *context, uint32_t peer, const problem_t *problem);
    /* dataplane_warnings may have more to say. The handler must not send. */
    callback_fn *warn;
    /* Called once, on first use. */
    transport_choice_t (*choose)(void *context, problem_t *problem);
} dataplane_handlers_t;

/* Loads nothing yet. Borrows the overlay. */
dataplane_t *dataplane_create(overlay_t *overlay, const dataplane_handlers_t *handlers,
                              void *context);
void dataplane_destroy(dataplane_t *plane);

/* Registers a module for messages from peers. A message's `source` is the peer. */
void dataplane_listen(dataplane_t *plane, const handler_t *handlers, void *context);

/* Starts to open the transport, so that the first message need not wait. */
void dataplane_warm_up(dataplane_t *plane);

/* The encoded message's tail may have up to MAX_PAYLOAD_BYTES. */
void dataplane_send(dataplane_t *plane, uint32_t peer, const message_t *message);

/* Whether the peer has been lost. What is sent to it is dropped. */
bool dataplane_is_gone(dataplane_t *plane, uint32_t peer);

#define BLOCKED_RDMA_CURE                                                                          \
    "name a port that joins all hosts in dataplane_ucx_net_devices, or set dataplane_ucx_tcp"

/* Why this host does without a route that it should have, each with the cure. Caller clears. */
strv_t dataplane_warnings(const dataplane_t *plane);

/* A probe opens the routes or the link that a message would need, and returns false until the
 * outcome is known. */

/* This host's best route, and the outcome of opening each route, or NULL for a route without
 * one. */
bool dataplane_probe_host(dataplane_t *plane, route_t *best, const opening_t *openings[ROUTES]);

typedef struct {
    route_t route;
    bool is_degraded; /* both hosts have a better route, which does not get through */
} link_state_t;

bool dataplane_probe_link(dataplane_t *plane, uint32_t peer, link_state_t *state);

/* How many messages this daemon has sent by a route. */
uint64_t dataplane_carried(const dataplane_t *plane, route_t route);
