/* One mpirun's job and the jobs that it spawns. The job set takes them from the queue to the
 * daemons, and follows the daemons' reports. The session decides what a failure leads to. */
#pragma once

#include "orte/head/parts.h"
#include "orte/head/report/timing.h"
#include "orte/head/session/root_cause.h"
#include "orte/head/session/streams.h"

typedef struct job_set job_set_t;

typedef struct {
    callback_fn *launched;
    /* `job` is the one that has failed, or NULL. */
    void (*failed)(void *context, const failure_t *failure, running_job_t *job);
} job_set_handlers_t;

/* Takes the submission's job spec, and queues the job. Borrows the rest. `changed` is triggered
 * when the work may be over. */
job_set_t *job_set_create(const head_parts_t *head, connection_t *connection,
                          submission_t *submission, watch_t *changed,
                          const job_set_handlers_t *handlers, void *context);
void job_set_destroy(job_set_t *job_set);
const owner_t *job_set_owner(const job_set_t *job_set);
streams_t *job_set_streams(const job_set_t *job_set);

/* Submits the first job again, as restarts.h plans it. Call it only when no work is left. */
void job_set_restart(job_set_t *job_set, const root_cause_t *root_cause);
/* Whether the attempt has failed only because a spare could not start the program. */
bool job_set_blames_spare(const job_set_t *job_set, const failure_t *failure);

void job_set_refuse_spawn(job_set_t *job_set, running_job_t *job, const failure_t *failure);
/* For an exit that may have come before MPI_Finalize. */
void job_set_check_exit(job_set_t *job_set, const running_job_t *job, const failure_t *exit);
/* Fails the jobs that have ranks on the failure's host. False if there is none. */
bool job_set_lose_host(job_set_t *job_set, const failure_t *why);
/* Stops waiting for the job's ranks on that host. After the last host, the job is freed. */
void job_set_write_off_host(job_set_t *job_set, running_job_t *job, uint32_t daemon);

/* Launches no more jobs. */
void job_set_close(job_set_t *job_set);
void job_set_signal(job_set_t *job_set, int number);
void job_set_end(job_set_t *job_set, ending_t ending);
/* The most seconds that any rank has been given to end. */
double job_set_grace(const job_set_t *job_set);
/* Whether any job is running or waiting. */
bool job_set_has_work(const job_set_t *job_set);
/* Call it when no work is left. False while a feature is still cleaning up. */
bool job_set_clean_up(job_set_t *job_set);
/* Has --timing and the features report how the jobs have ended. */
void job_set_conclude(const job_set_t *job_set, const root_cause_t *root_cause);
