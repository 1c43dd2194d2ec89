/* The jobs that a daemon knows: all that have been launched and are still wanted, also those that
 * have no ranks on its host. */
#pragma once

#include "orte/daemon/local_job.h"

typedef struct job_table job_table_t;

typedef struct {
    /* Another job's ranks may still be finishing a fence that this job's have left. */
    bool (*is_in_use)(void *context, uint32_t job);
    /* The job is about to be dropped, and can still be found during this call. */
    void (*dropping)(void *context, uint32_t job);
} job_table_handlers_t;

job_table_t *job_table_create(const local_job_needs_t *needs, const job_table_handlers_t *handlers,
                              void *context);
void job_table_destroy(job_table_t *table);

/* For MSG_DEATHS. */
void job_table_note_deaths(job_table_t *table, uint32_t id, const uint32_t *ranks, size_t count);
bool job_table_is_dead(const job_table_t *table, proc_t proc);
bool job_table_has_live_rank(const job_table_t *table, const job_t *job, uint32_t daemon);
/* Ends all jobs, drops each when it is done, and launches no more. */
void job_table_close(job_table_t *table, ending_t ending);
/* Drops the jobs that are done and no longer wanted. */
void job_table_tidy(job_table_t *table);

local_job_t *job_table_find(const job_table_t *table, uint32_t id);
/* In order of launch, starting from NULL. */
local_job_t *job_table_next(const job_table_t *table, const local_job_t *previous);
/* A message about a job can overtake its launch. */
bool job_table_is_yet_to_come(const job_table_t *table, uint32_t id);
/* Whether the job has been ended or dropped, so that its failures need no report. */
bool job_table_is_doomed(const job_table_t *table, uint32_t id);
