/* The one failure that an mpirun reports, and whose status it exits with. It is announced late, to
 * follow the ranks' own output, and until then a likelier cause can take its place. */
#pragma once

#include "orte/head/parts.h"
#include "orte/head/session/stderr_notes.h"

typedef struct root_cause root_cause_t;

/* Borrows all. */
root_cause_t *root_cause_create(const head_parts_t *head, const owner_t *owner,
                                const stderr_notes_t *notes);
void root_cause_destroy(root_cause_t *root_cause);
/* For the next attempt. */
void root_cause_reset(root_cause_t *root_cause);

/* `job_number` is as for failure_describe. */
void root_cause_consider(root_cause_t *root_cause, const failure_t *failure, uint32_t job_number);
/* Tells the client at once. The next failure that is not tolerated is told too, though the status
 * stays. */
void root_cause_tolerate(root_cause_t *root_cause, const failure_t *failure, uint32_t job_number);
/* For a death that the job is to outlive. Tells the client and the daemons at once. The death sets
 * the status only if the rank chose to fail, or if no rank is left. */
void root_cause_survive(root_cause_t *root_cause, const failure_t *failure, running_job_t *job);
/* Has the rank that failed first take the place of the one whose exit came first. Call it when the
 * ranks' output has arrived. */
void root_cause_settle(root_cause_t *root_cause);
/* Settles the root cause, and tells the client of it and of the other ranks that have failed,
 * unless the client has been told already. */
void root_cause_announce(root_cause_t *root_cause);

/* NULL if nothing has failed. */
const failure_t *root_cause_failure(const root_cause_t *root_cause);
uint32_t root_cause_job_number(const root_cause_t *root_cause);
/* 0 if nothing has failed. */
int root_cause_status(const root_cause_t *root_cause);
bool root_cause_lets_others_save(const root_cause_t *root_cause);
