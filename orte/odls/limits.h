/* The soft limits that ranks get: mpirun's, as far as this host allows. */
#pragma once

#include "orte/job/job.h"

/* Adds a warning for each that the host forbids. */
soft_limits_t limits_for_ranks(const job_options_t *options, strv_t *warnings);
