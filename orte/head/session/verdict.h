/* The one failure that an mpirun reports, and whose status it exits with. It is announced last,
 * after the ranks' own words, and until then a likelier cause can take its place. */
#pragma once

#include "orte/head/fleet/jobs.h"

typedef struct verdict verdict_t;

/* Borrows both. */
verdict_t *verdict_create(connection_t *connection, const fleet_t *fleet);
void verdict_destroy(verdict_t *verdict);
/* For the next attempt. */
void verdict_reset(verdict_t *verdict);

/* `job_number` is as for failure_describe. */
void verdict_consider(verdict_t *verdict, const failure_t *failure, uint32_t job_number);
/* Tells the client at once. The next failure that is not tolerated is told too, though the status
 * stays. */
void verdict_tolerate(verdict_t *verdict, const failure_t *failure, uint32_t job_number);
/* For a death that the job is to outlive. Tells the client and the daemons at once. It gives the
 * status only if the rank chose to fail, or if no rank is left. */
void verdict_survive(verdict_t *verdict, const failure_t *failure, running_job_t *job);
/* Does so once. */
void verdict_announce(verdict_t *verdict);

/* NULL if there is none. */
const failure_t *verdict_failure(const verdict_t *verdict);
uint32_t verdict_job_number(const verdict_t *verdict);
/* 0 if there is none. */
int verdict_status(const verdict_t *verdict);
bool verdict_lets_others_save(const verdict_t *verdict);
