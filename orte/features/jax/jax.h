/* Lets jax.distributed.initialize() find its job. Every job has this feature.
 *
 * JAX reads the URI of Open MPI 4's launcher, and has rank 0 listen at that address, on a port that
 * it takes from the URI's job id. So the URI that it gets here names the host of rank 0. */
#pragma once

#include "orte/runtime/features.h"

typedef struct {
    char *uri;
} jax_options_t;

extern const feature_t jax_feature;
