/* Reads the return addresses of other processes' threads, which are stopped only meanwhile. */
#pragma once

#include "orte/tools/unwind/modules.h"

enum { MOST_FRAMES = 128 };

typedef enum {
    TRACE_ALWAYS,      /* a user has asked, or the job is about to be ended */
    TRACE_GENTLY,      /* not in a fragile system call */
    TRACE_IF_UNTRACED, /* nor if that would end a watch for hangs */
} manner_t;

typedef struct {
    manner_t manner;
    pid_t pid;                         /* of the thread */
    bool was_stopped;                  /* by a signal */
    bool was_spared;                   /* as it is in a fragile system call */
    char *reason;                      /* that there is no stack, or NULL */
    modules_t modules;                 /* symbols_release frees both */
    Dwarf_Addr addresses[MOST_FRAMES]; /* each inside its call, the innermost first */
    size_t count;
} trace_t;

/* Prepares this process. */
void tracer_init(void);

/* Fills in traces that have only their pids and manners, or that have been taken before. The
 * threads are stopped together. */
void traces_take(trace_t *traces, size_t count);
