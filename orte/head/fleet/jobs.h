/* The jobs that are running under a head, and which of their hosts and ranks are still busy. */
#pragma once

#include "opal/util/json.h"
#include "orte/head/connection.h"
#include "orte/head/fleet/file_calls.h"
#include "orte/head/session/errmgr.h"
#include "orte/overlay/overlay.h"

/* The mpirun that a running or queued job is for. */
typedef struct owner {
    uint32_t session;
    const submission_t *submission;
    connection_t *connection;
    dispatcher_t *reports; /* for the TO_SESSION messages about its jobs */
    file_calls_t *file_calls;
    json_t *record_fields; /* an object, to which features add what the record is to keep */
    failure_fn *fail;      /* for owner_fail */
    void *context;
    uint32_t restart_count;
    uint32_t jobs_launched, ranks_launched; /* since the last restart */
    bool is_ending;
} owner_t;

/* errmgr.h decides what follows. */
static inline void owner_fail(const owner_t *owner, const failure_t *failure)
{
    owner->fail(owner->context, failure);
}

/* The rank that asks for a job, and where its reply goes. Zero for mpirun's own job. */
typedef struct {
    proc_t proc;
    requester_t requester;
} spawner_t;

/* What is fixed at a job's launch. */
typedef struct running_job {
    job_t *description;
    const owner_t *owner;
    uint32_t number; /* among its owner's, from 1 */
    spawner_t spawner;
    bool owns_cpus, may_oversubscribe, wraps;
} running_job_t;

typedef struct jobs jobs_t;

jobs_t *jobs_create(overlay_t *overlay);
/* After the last job has been removed. */
void jobs_destroy(jobs_t *jobs);

/* Takes the description, and gives it its id. */
running_job_t *jobs_add(jobs_t *jobs, const running_job_t *job);
void jobs_remove(jobs_t *jobs, running_job_t *job);
running_job_t *jobs_find(const jobs_t *jobs, uint32_t id);
/* Whether any job has ever been added. */
bool jobs_have_launched(const jobs_t *jobs);
/* In order of launch, starting from NULL: one owner's jobs, or all jobs if `owner` is NULL. */
running_job_t *jobs_next(const jobs_t *jobs, const owner_t *owner, const running_job_t *previous);

#define FOR_EACH_RUNNING(job, jobs, owner)                                                         \
    for (running_job_t * (job) = NULL; ((job) = jobs_next(jobs, owner, job));)

/* Sends a message about the job to one daemon, or to all. */
void job_tell(const running_job_t *job, uint32_t daemon, message_t message);

job_stage_t job_stage(const running_job_t *job);
/* When the last host has started its ranks, the rank that spawned the job gets its reply. */
void job_note_host_started(running_job_t *job);
/* Kills a job whose spawn has been refused. Its later failures are ignored. */
void job_refuse(running_job_t *job);

/* Whether the job has ranks on that host, and the host is not done with them. */
bool job_is_busy_on(const running_job_t *job, uint32_t daemon);
/* Returns how many hosts are still busy. */
size_t job_note_host_done(running_job_t *job, uint32_t daemon);
/* Daemons report the end of a single rank only for a job that frees slots early. */
bool job_rank_has_ended(const running_job_t *job, uint32_t rank);
void job_note_rank_ended(running_job_t *job, uint32_t rank);
void job_note_output_ended(running_job_t *job, uint32_t rank);
/* The ranks on that host that have ended, with output still to come. */
idset_t job_list_cut_output(const running_job_t *job, uint32_t daemon);

/* Some rank's MPI library would not act on the news of a death. */
void job_note_lack_of_ulfm(running_job_t *job);
bool job_can_outlive_ranks(const running_job_t *job);
/* Tells the daemons that the failure's rank is dead, or all on its host are. Returns the ranks
 * that were not known to be dead. */
idset_t job_note_deaths(running_job_t *job, const failure_t *failure);
/* For a host that is lost after its ranks have ended: others may still be in their last fence. */
void job_excuse_host(const running_job_t *job, uint32_t daemon);
bool job_rank_is_dead(const running_job_t *job, uint32_t rank);
uint32_t job_count_survivors(const running_job_t *job);

/* Output has been written. The daemon gets the credit back when a quarter of its window is owed. */
void job_return_credit(running_job_t *job, uint32_t daemon, size_t cost);

void job_note_killed(running_job_t *job, uint32_t rank);
/* The ranks that outlasted their grace time. The job forgets them. */
idset_t job_take_killed(running_job_t *job);

/* "rank 2 on n3", or "ranks 64-127 on n[3-4]". Takes the set. */
phrase_t job_describe_ranks(const running_job_t *job, idset_t ranks);
const char *job_host_name(const running_job_t *job, uint32_t rank);
