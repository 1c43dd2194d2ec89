/* A job's life on this host. It is done when its ranks, whatever they left running, and their
 * output have all gone. Processes are given time, then SIGTERM, then SIGKILL. */
#pragma once

#include "orte/daemon/signals.h"
#include "orte/platform/tasks.h"

typedef struct local_job local_job_t;

/* All are borrowed. */
typedef struct {
    platform_t *platform;
    overlay_t *overlay;
    pmi_t *pmi;
    signals_t *signals;
    watch_t *done; /* is triggered when a job is done */
} local_job_needs_t;

/* Takes the description. A job that has no ranks here is done from the start. */
local_job_t *local_job_create(const local_job_needs_t *needs, job_t *description,
                              local_facts_t facts);
void local_job_start(local_job_t *job);
void local_job_destroy(local_job_t *job);

const job_t *local_job_description(const local_job_t *job);
local_facts_t local_job_facts(const local_job_t *job);
/* Whether the job is being ended, and has a rank that is handling SIGTERM within its time. */
bool local_job_awaits_handlers(const local_job_t *job);
bool local_job_is_done(const local_job_t *job);
/* The path for which the job has been waiting for a second or more, or NULL. The text lasts
 * until the next call. */
const char *local_job_stuck_path(const local_job_t *job);
/* RANK_UNKNOWN for a rank that is not on this host. */
rank_report_t local_job_describe_rank(const local_job_t *job, uint32_t rank);

const local_job_needs_t *local_job_needs(const local_job_t *job);
/* NULL once the job is done. */
tasks_t *local_job_tasks(const local_job_t *job);
/* For the job's TO_LOCAL_JOB messages. */
dispatcher_t *local_job_dispatcher(local_job_t *job);
void local_job_take_event(local_job_t *job, const rank_event_t *event);
void local_job_end(local_job_t *job, ending_t ending);
/* Moves the ending along, after a stray has gone. */
void local_job_review(local_job_t *job);
void local_job_abandon_output(local_job_t *job);

void local_job_signal(local_job_t *job, int number);
/* The job's ranks have had this signal, or are about to. */
void local_job_note_signal(local_job_t *job, int number);

/* Sends the job's user a warning about this host, unless the same warning has been sent. */
void local_job_warn(local_job_t *job, const char *text);

/* For --timing. */
void local_job_count_collective(local_job_t *job);
void local_job_count_message(local_job_t *job, uint64_t bytes);
