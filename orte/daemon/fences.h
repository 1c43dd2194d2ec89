/* Turns a fence over a set of ranks into a grpcomm collective over their daemons. */
#pragma once

#include "orte/daemon/collectives.h"

typedef struct fences fences_t;

/* Borrows its arguments. `settled` is triggered at the end of a fence that may have kept a job
 * in use. */
fences_t *fences_create(overlay_t *overlay, grpcomm_t *base, const job_table_t *jobs,
                        watch_t *settled);
/* After every job has been forgotten. */
void fences_destroy(fences_t *fences);

const uint32_t *fences_switches(const fences_t *fences);
void fences_start(fences_t *fences, const fence_request_t *request, replier_t replier);
/* Whether a fence that is under way needs the job's description. */
bool fences_involve(const fences_t *fences, uint32_t job);
/* After job_table_note_deaths. Fences go on without the hosts that have no live rank in them. */
void fences_note_deaths(fences_t *fences, uint32_t job);
/* Fails the fences that involve the job. */
void fences_forget_job(fences_t *fences, uint32_t job);
/* For a roll call: how far each group has got, and which fences are open. */
void fences_describe(const fences_t *fences, roll_answer_t *roll);
