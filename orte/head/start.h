/* The head as a process. mpirun forks one for its job, and is its client; a standing head serves
 * many. Being a process of its own, it outlives a killed mpirun long enough to clean up. */
#pragma once

#include "orte/head/plan.h"

/* Checks the plan and the parameters, and forks a head. Returns a socket to the head, or -1. Call
 * it before a loop has been made. */
int head_start(head_plan_t *plan, pid_t *pid, problem_t *problem);
