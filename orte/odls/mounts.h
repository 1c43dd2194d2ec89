/* Read-only FUSE mounts over folders, in namespaces that only a job's ranks enter. It takes no
 * privilege where the host allows user namespaces. Loop thread only. */
#pragma once
#include "opal/util/loop.h"
#include "opal/util/strv.h"

enum { MOST_MOUNTS = 32 };

/* Descriptors, or -1. Whoever may mount without a user namespace gets none. */
typedef struct namespaces {
    int user, mount;
} namespaces_t;

#define NO_NAMESPACES ((namespaces_t){.user = -1, .mount = -1})

typedef struct {
    namespaces_t namespaces;
    int devices[MOST_MOUNTS]; /* each folder's /dev/fuse, which is still to be served; or -1 */
} mounts_t;

/* Gets the mounts or the reason that there are none. It may take descriptors, and leave -1. */
typedef void mounted_fn(void *context, mounts_t *mounts, const char *failure);

typedef struct mounting mounting_t;

/* Calls back once, from the loop, and within seconds even if a folder's file system is hung. The
 * result is valid until then. */
mounting_t *mounting_start(loop_t *loop, const strv_t *folders, mounted_fn *callback,
                           void *context);
/* Accepts NULL. */
void mounting_cancel(mounting_t *mounting);

/* For a process that has one thread. False with errno set. Async-signal-safe. */
bool namespaces_enter(namespaces_t namespaces);
void namespaces_close(namespaces_t *namespaces);
