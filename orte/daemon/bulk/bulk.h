/* The one way for bulk data to many hosts. A *transfer* takes messages from the head to some of the
 * daemons, once and in order, as a series of xcasts on the data plane. Only a window of its bytes
 * is under way at a time, so it takes bounded memory, and a fence on the same links waits for no
 * more than that. sender.h has the head's end. */
#pragma once

#include "orte/daemon/collectives.h"

typedef struct bulk bulk_t;

/* Borrows the parts, which must have their collectives and fences. */
bulk_t *bulk_create(const struct daemon_parts *daemon);
/* After every sender. */
void bulk_destroy(bulk_t *bulk);

/* Registers a module for the messages of all transfers. A message's `request` is the number of its
 * transfer, and later transfers have higher numbers. */
void bulk_listen(bulk_t *bulk, const handler_t *handlers, void *context);

/* This daemon's parent in a wide tree over a transfer's members, for requests that are to be merged
 * on their way to the head. DAEMON_HEAD if the transfer is not open here. */
uint32_t bulk_parent(const bulk_t *bulk, uint32_t transfer);
