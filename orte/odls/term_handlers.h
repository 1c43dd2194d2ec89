/* Tells the processes that are acting on a SIGTERM from those that ignore it. One that outlives the
 * signal does one or the other, whether it catches it or waits for it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    pid_t *items;
    size_t count;
} pids_t;

/* The processes in these groups that do not ignore SIGTERM. Ask before sending it, since a handler
 * may begin by ignoring a second one. If it is too late for that, all count. The caller frees the
 * items. */
pids_t term_handlers_find(pids_t groups, bool is_too_late);
/* Whether any of those is left, or another like them has joined. */
bool term_handlers_remain(pids_t groups, pids_t found);
