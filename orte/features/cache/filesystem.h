/* Answers the kernel's requests for one cached folder, from a store and on the daemon's loop. It is
 * a plugin, so that only a job with --cache needs libfuse. */
#pragma once
#include "orte/features/cache/store.h"

typedef struct filesystem filesystem_t;

typedef struct {
    /* Takes the device, which is mounted at `folder`, and borrows the store. NULL on failure. */
    filesystem_t *(*create)(loop_t *loop, item_store_t *store, const char *folder, uint32_t node,
                            int device);
    /* Whatever still uses the mount gets errors. */
    void (*destroy)(filesystem_t *filesystem);
    /* The path of the oldest request that has waited so long, or NULL. */
    const char *(*stuck_path)(const filesystem_t *filesystem, double seconds);
} filesystem_module_t;
