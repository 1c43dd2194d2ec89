/* Processes that ranks have left behind. They come to us when their parents die, however they have
 * tried to detach. */
#pragma once

#include "opal/sys/children.h"

/* A process of this name comes to us when its daemon's parent is lost, and is no stray. */
#define SUPERVISOR_NAME "rollcall-super"

typedef struct {
    const char *marker; /* a NAME=value that the job's descendants inherit; NULL for every stray */
    pid_t *warned;      /* have had their SIGTERM */
    size_t warned_count;
    pid_t *warned_groups; /* likewise */
    size_t warned_group_count;
} strays_t;

/* Sends each a signal, or none for 0, and returns how many there are. SIGTERM goes to each once. */
size_t strays_signal(strays_t *strays, int number);
void strays_clear(strays_t *strays);

/* Whether it was started with this NAME=value. */
bool process_has_variable(pid_t pid, const char *entry);

/* For killing processes that may be forking, where there is no loop. */
enum { MOST_SWEEPS = 100, SWEEP_MICROSECONDS = 10000 };
