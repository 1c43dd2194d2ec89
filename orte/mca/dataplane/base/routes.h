/* This host's end of each direct route. A route is opened when it is first asked for, so a fleet
 * that has RDMA throughout opens no TCP port. Private to the base. */
#pragma once

#include "orte/mca/dataplane/base/transport.h"
#include "orte/proto/fleet.h"

typedef struct routes routes_t;

/* A route has opened or failed. It has recovered if it opens after it was given up. */
typedef void route_change_fn(void *context, bool has_recovered);

/* Borrows all. `patience` is in seconds. */
routes_t *routes_create(const transport_choice_t *choice, const char *why_not_loaded,
                        const transport_host_t *host, double patience, route_change_fn *changed,
                        void *context);
void routes_destroy(routes_t *routes);

/* NULL while it is being opened. One that takes too long counts as failed until it does open. */
const opening_t *routes_get(routes_t *routes, route_t route);
/* The first that has not failed, or ROUTE_RELAY. It may still be opening. */
route_t routes_best(routes_t *routes);
/* As routes_get, but it opens nothing. */
const opening_t *routes_peek(const routes_t *routes, route_t route);

/* For the transport's `opened`. */
void routes_note_opened(routes_t *routes, route_t route, const opening_t *opening);
