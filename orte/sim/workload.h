/* Who takes part in a scenario's collectives, what they contribute, and what each must get. */
#pragma once

#include "orte/sim/sim.h"

typedef struct workload workload_t;

/* `scenario` is borrowed. */
workload_t *workload_create(const scenario_t *scenario);
void workload_destroy(workload_t *workload);

/* The whole call, except for its callback. */
grpcomm_call_t workload_call(const workload_t *workload, uint32_t group, uint32_t round,
                             uint32_t member);

bool workload_verify(const workload_t *workload, uint32_t group, uint32_t round,
                     const blocks_t *result);
