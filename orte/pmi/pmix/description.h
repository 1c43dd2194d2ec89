/* All that the PMIx standard has a host tell the ranks about their session, job, programs and
 * hosts, and about each other. */
#pragma once

#include "orte/pmi/host.h"
#include "orte/pmi/pmix/infos.h"

/* `folder` is for the job's files, or NULL if none of its ranks is this server's client. */
infos_t describe_job(const hosted_job_t *hosted, const char *folder);

/* Adds the job's ranks that are in this process set. */
void describe_pset(const job_t *job, const char *name, pmix_proc_t **members, size_t *count);

/* Adds one rank's host and program. */
void describe_location(infos_t *list, const job_t *job, uint32_t rank);
