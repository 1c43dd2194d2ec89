/* The key PMI_process_mapping, from which a rank learns who shares its host. */
#pragma once

#include "orte/job/job.h"

/* "(vector,(0,2,4))" for 4 ranks on each of 2 hosts from the first. Intel MPI needs every rank
 * listed, so a pattern that repeats is given once only if nothing else fits. NULL if that is too
 * long too. Caller frees. */
char *process_mapping(const job_t *job, uint32_t all_hosts);
