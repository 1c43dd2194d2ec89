/* Numbers a new job's ranks among those of the jobs that are running. */
#pragma once

#include "orte/head/fleet/jobs.h"

/* The job must have its roster, and must not be in `jobs` yet. */
numbering_t number_job(const jobs_t *jobs, owner_t *owner, const job_t *job);
