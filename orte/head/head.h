/* The head: the process that starts the daemons, places jobs on them, and gives each its verdict.
 *
 * mpirun forks one for its job, and is its client; a standing head serves many. Being a process of
 * its own, it outlives a killed mpirun long enough to clean up.
 */
#pragma once

#include <sys/types.h>

#include "orte/mca/ras/base/ras.h"
#include "orte/oob/fleet.h"

typedef struct {
    pool_t pool;
    uint32_t joiners; /* daemons that others start, which are then the pool */
    const char *secret_file;
    const char *dvm_name; /* NULL unless it is to stand */
} head_plan_t;

/* Checks the plan and the parameters, and forks a head. Returns a socket to it, or -1. Call it
 * before the loop has been made. */
int head_start(head_plan_t *plan, pid_t *pid, problem_t *problem);
