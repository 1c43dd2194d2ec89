/* What the files of the daemon share. */
#pragma once

#include "orte/daemon/daemon.h"
#include "orte/daemon/reports.h"
#include "orte/hardware/gpus.h"
#include "orte/iof/feed.h"
#include "orte/iof/sources.h"
#include "orte/mca/dataplane/base/dataplane.h"
#include "orte/mca/grpcomm/base/grpcomm.h"
#include "orte/mca/plm/base/plm.h"
#include "orte/odls/process.h"
#include "orte/odls/signals.h"
#include "orte/odls/strays.h"
#include "orte/oob/reception.h"
#include "orte/pmi/pmi.h"

typedef struct local_job local_job_t;

typedef struct {
    local_job_t *job;
    uint32_t rank;
    process_t *process;
    bool ended;
    bool has_joined, in_mpi;
    bool excused; /* how it ends is our doing, or has been reported */
    bool had_our_term;
    double started_at;
    int wait_status;
} local_rank_t;

/* Every daemon knows every job, also those that have no ranks on its host. */
struct local_job {
    daemon_t *daemon;
    uint32_t id;
    job_t *job; /* NULL while only its bequest is known */
    strv_t bequeathed_env;
    int bequeathed_input;

    local_rank_t *ranks;
    uint32_t count, forked, running;
    uint32_t first_node_rank;
    strv_t *program_envs;
    bool crowded, expects_pmix;
    watch_t *forker;
    sources_t *sources;
    feed_t *feed;

    enum { RUNNING, LINGERING, TERMINATING, PREEMPTED, KILLING } phase;
    sigset_t warnings; /* that its ranks have been sent under a scheduler */
    watch_t *escalation;
    strays_t strays;
    strv_t segments;
    bool done;   /* nothing of it is left on this host */
    bool doomed; /* the head has ended it */
    bool forgotten;
    bool reported[PROGRESS_KINDS];
    double launched_at;
    job_times_t times;
    UT_hash_handle hh;
};

typedef struct fence fence_t;
typedef struct fetch fetch_t;
typedef struct survey survey_t;

struct daemon {
    fleet_t *fleet;
    uint32_t self;
    const strv_t *env;
    daemon_hooks_t hooks;
    router_t *router;
    launcher_t *launcher;
    reception_t *desk;

    local_job_t *jobs;
    uint32_t last_launched;
    pmi_host_t pmi_host;
    pmi_t *pmi;

    grpcomm_choice_t choice;
    grpcomm_t *grpcomm;
    dataplane_t *plane;
    bool environment_is_prepared;
    fence_t *fences;
    tickets_t tickets;
    fetch_t *early_fetches;

    topology_t *topology;
    gpus_t gpus;
    survey_t *survey;

    signals_t *signals;
    state_query_t *suspension_query,
        *orphan_query; /* NULL unless the scheduler started the daemons */
    bool scheduler_sent_term;
    int stdin_listener;
    bool exiting, finished, out_of_patience;
    problem_t dismissal; /* once a signal has told it to stop */
    int exit_status;
    watch_t *exit_deadline, *tidier;
    strays_t strays;
};

static inline const char *daemon_name(const daemon_t *daemon)
{
    return fleet_name(daemon->fleet, daemon->self);
}

/* daemon.c */
void daemon_report_lost(daemon_t *daemon, uint32_t lost, const problem_t *problem);
/* Soon drops the jobs that can be dropped, and finishes shutting down if nothing is left. */
void daemon_tidy_soon(daemon_t *daemon);

/* local_job.c: a job's life on this host */
local_job_t *local_job_find(const daemon_t *daemon, uint32_t id);
local_rank_t *local_rank_find(const daemon_t *daemon, proc_t proc);
void local_job_launch(daemon_t *daemon, unpacker_t *description);
void local_job_signal(local_job_t *job, int number);
void local_job_note_warning(local_job_t *job, int number);
void local_job_end(local_job_t *job, ending_t ending);
void local_job_fail(local_job_t *job, failure_t kind, int status, const char *format, ...)
    PRINTF_LIKE(4);
/* Fails every job that has ranks running here. */
void local_jobs_fail(daemon_t *daemon, const problem_t *problem);
void local_job_report(local_job_t *job, progress_t progress);
/* Moves the ending along, after a rank, a stray or a stream has gone. */
void local_job_review(void *job);
void local_job_destroy(local_job_t *job);

/* local_rank.c: its ranks */
void local_ranks_start(local_job_t *job);
/* Whether those of all jobs together outnumber the cores. */
bool local_ranks_crowd_host(daemon_t *daemon);

/* services.c: what the PMI servers ask for */
void services_init(daemon_t *daemon);

/* fence.c: from sets of ranks to collectives of daemons */
void fence_start(void *daemon, const fence_request_t *request, replier_t replier);
bool fences_involve(const daemon_t *daemon, uint32_t job);
void fences_cancel(daemon_t *daemon, uint32_t job);
void fences_describe(const daemon_t *daemon, roll_answer_t *answer);

/* exchange.c: what travels on the data plane */
bool exchange_init(daemon_t *daemon, problem_t *problem);
/* Sets UCX's variables, once. That is safe only before a library has started a thread. */
void exchange_prepare_environment(void *daemon);
void exchange_fetch(void *daemon, proc_t owner, replier_t replier);
void exchange_serve_early_fetches(daemon_t *daemon);

/* survey.c */
void survey_begin(daemon_t *daemon, unpacker_t *request);
void survey_take_report(daemon_t *daemon, uint32_t child, unpacker_t *report);
void survey_review(daemon_t *daemon);

/* roll.c */
void roll_answer(daemon_t *daemon, unpacker_t *call);

/* desk.c: `rollcall ps` on a host that is not the launch host */
void desk_open(daemon_t *daemon);
