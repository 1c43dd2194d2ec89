/* Sends a session's files down the tree, and has them removed when it is over. */
#pragma once

#include "orte/head/parts.h"

typedef struct preload preload_t;

/* NULL, which the rest take too, if there are no files. Borrows all. */
preload_t *preload_create(const head_parts_t *head, const owner_t *owner, failure_fn *failed,
                          void *context);
void preload_destroy(preload_t *preload);

/* Whether every host has them all. If not, they are on their way, and `done` will be triggered.
 * Only the hosts of the map must have room. */
bool preload_ensure(preload_t *preload, const map_t *map, watch_t *done);
/* Likewise, whether no host has them any more. */
bool preload_remove(preload_t *preload, watch_t *done);
