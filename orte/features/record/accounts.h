/* What the ranks of one mpirun's jobs have used, and how each has ended: for --record and
 * --summary. */
#pragma once

#include "orte/features/record/document.h"
#include "orte/head/fleet/jobs.h"

typedef struct accounts accounts_t;

accounts_t *accounts_create(void);
void accounts_destroy(accounts_t *accounts);

/* For MSG_ACCOUNTS. */
void accounts_take(accounts_t *accounts, const running_job_t *job, const message_t *report);
/* Before a job that keeps accounts is removed. */
void accounts_close_job(accounts_t *accounts, const running_job_t *job);

/* Those that were closed, in order. They are borrowed. */
listed_jobs_t accounts_jobs(const accounts_t *accounts);
/* Lines on the spread of their CPU time and memory. */
const strv_t *accounts_summary(const accounts_t *accounts);
