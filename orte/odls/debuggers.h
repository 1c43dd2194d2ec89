/* gdb on one job's ranks, for `rollcall attach`. Its terminal is relayed to that by way of the
 * head. */
#pragma once

#include <sys/types.h>

#include "orte/overlay/overlay.h"

typedef struct debuggers debuggers_t;

/* Borrows all. `env` is what gdb gets. */
debuggers_t *debuggers_create(overlay_t *overlay, uint32_t job, const strv_t *env);
/* Ends those that are left. */
void debuggers_destroy(debuggers_t *debuggers);

/* For MSG_ATTACH. */
void debuggers_start(debuggers_t *debuggers, const message_t *order, pid_t pid, const char *wdir);
/* For MSG_KEYS and MSG_HANG_UP. */
void debuggers_take_keys(debuggers_t *debuggers, const message_t *keys);
/* Ends every gdb, since a rank cannot be reaped while one holds it. */
void debuggers_end(debuggers_t *debuggers);
