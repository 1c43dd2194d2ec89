/* Which ranks the others wait for: those that spend clearly more of their time outside MPI. */
#pragma once

#include "orte/features/stacks/stacks.h"

typedef struct {
    idset_t ranks; /* rising; none if no rank stands out */
    double share;  /* of their samples, outside */
    double others_share;
    uint32_t samples; /* of a typical rank; 0 if none could be sampled */
} waited_for_t;

waited_for_t waited_for_find(const stacks_t *stacks, uint32_t job);
