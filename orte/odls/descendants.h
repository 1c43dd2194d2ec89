/* A rank's process and those below it, as /proc shows them. */
#pragma once

#include <sys/types.h>

#include "orte/proto/roll_call.h"

/* Itself first, and then level by level. The caller frees the array. */
pid_t *descendants_list(pid_t pid, size_t *count);
/* The ids of one process's threads. The caller frees the array. */
pid_t *descendants_list_threads(pid_t pid, size_t *count);
/* The MPI or PyTorch program, which may run under a wrapper script; or else the first process that
 * is no container runtime. */
pid_t descendants_find_program(pid_t pid);
/* The CPU time and memory of them all, and the state of the one that is doing most. */
usage_t descendants_measure(pid_t pid);
