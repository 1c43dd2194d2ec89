/* Where daemons that somebody else started wait until all are there. They are then numbered in the
 * order of their host names, so that ranks do not depend on who came first. */
#pragma once

#include "orte/oob/fleet.h"
#include "orte/oob/link.h"

typedef struct lobby lobby_t;

/* Takes the link. */
typedef void seated_fn(void *context, uint32_t daemon, link_t *link);

/* Names the fleet's hosts once it is full. */
lobby_t *lobby_create(fleet_t *fleet, seated_fn *seated, void *context);
void lobby_destroy(lobby_t *lobby);

/* Takes the link. */
void lobby_enter(lobby_t *lobby, const char *host_name, link_t *link);

/* "2 of 4 daemons (n[1-2]) joined". Caller frees. */
char *lobby_describe(const lobby_t *lobby);
