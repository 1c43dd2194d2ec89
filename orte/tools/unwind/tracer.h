/* Reads the return addresses of other processes' main threads, which are stopped only meanwhile. */
#pragma once

#include "orte/tools/unwind/modules.h"

enum { MOST_FRAMES = 128 };

typedef struct {
    pid_t pid;
    char *reason;                      /* that there is no stack, or NULL; the caller's to free */
    modules_t modules;                 /* the caller's to clear */
    Dwarf_Addr addresses[MOST_FRAMES]; /* each inside its call, the innermost first */
    size_t count;
} trace_t;

/* Fills in traces that have only their pids. Those processes are stopped together. */
void traces_take(trace_t *traces, size_t count);
