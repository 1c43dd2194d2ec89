/* Reads the return addresses of another process's main thread, which is stopped only meanwhile. */
#pragma once

#include <elfutils/libdwfl.h>

#include "opal/util/problem.h"

enum { MOST_FRAMES = 128 };

typedef struct {
    Dwfl *modules;                     /* the caller's to end; may be NULL */
    Dwarf_Addr addresses[MOST_FRAMES]; /* each inside its call, the innermost first */
    size_t count;
} trace_t;

/* The problem is the reason that there is no stack. */
bool trace_take(pid_t pid, trace_t *trace, problem_t *problem);
