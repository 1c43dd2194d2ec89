/* A seeded run: a fleet, some jobs, and faults at any step; and the checks of how it must end. */
#pragma once

#include <stdint.h>
#include <stdio.h>

/* NULL if all went as it must. Otherwise what did not, which the caller frees. The story of the run
 * goes to `story`, unless that is NULL. */
char *scenario_run(uint64_t seed, FILE *story);
/* By all seeds so far. Each runs its jobs twice: without faults from outside, and with them. */
uint64_t scenario_jobs_run(void);
