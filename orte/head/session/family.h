/* A job family: one mpirun's job and all that it spawns. This takes them from the queue to the
 * daemons, and follows what those report. What a failure leads to is for the session to say. */
#pragma once

#include "orte/features/record/accounts.h"
#include "orte/head/report/timing.h"
#include "orte/head/session/streams.h"
#include "orte/head/session/verdict.h"

typedef struct family family_t;

typedef struct {
    callback_fn *launched;
    /* `job` is the one that has failed, or NULL. */
    void (*failed)(void *context, const failure_t *failure, running_job_t *job);

} family_handlers_t;

/* Takes the request of the submission, and queues it. Borrows the rest. `changed` is triggered when
 * the work may be over. */
family_t *family_create(const head_parts_t *head, connection_t *connection,
                        submission_t *submission, watch_t *changed,
                        const family_handlers_t *handlers, void *context);
void family_destroy(family_t *family);
const owner_t *family_owner(const family_t *family);
streams_t *family_streams(const family_t *family);

/* When it has no work left: submits its first job again, with as many ranks as before. */
void family_restart(family_t *family);

void family_refuse_spawn(family_t *family, running_job_t *job, const failure_t *failure);
/* For an exit that is in doubt. */
void family_watch_after(family_t *family, const running_job_t *job, const failure_t *exit);
/* Fails the jobs that have ranks on the failure's host. False if there is none. */
bool family_lose_host(family_t *family, const failure_t *why);
/* Waits no longer for this job's ranks there. That may remove the job. */
void family_write_off_host(family_t *family, running_job_t *job, uint32_t daemon);

/* Launches no more jobs. */
void family_close(family_t *family);
void family_signal(family_t *family, int number);
void family_end(family_t *family, ending_t ending);
/* The most seconds that any rank has been given to end. */
double family_grace(const family_t *family);
/* Whether any job is running or waiting. */
bool family_has_work(const family_t *family);
/* When it has no more work. False while a feature is still cleaning up. */
bool family_clean_up(family_t *family);
/* Has --timing and the features report how it has ended. */
void family_conclude(const family_t *family, const verdict_t *verdict);
