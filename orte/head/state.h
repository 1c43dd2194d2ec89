/* What the files of the head share. */
#pragma once

#include "opal/util/loop.h"
#include "orte/daemon/daemon.h"
#include "orte/daemon/reports.h"
#include "orte/head/head.h"
#include "orte/head/submission.h"
#include "orte/mca/ras/base/scheduler.h"
#include "orte/oob/reception.h"
#include "orte/rmaps/rmaps.h"

typedef struct head head_t;
typedef struct session session_t;

typedef struct {
    const host_entry_t *entry; /* NULL if it runs no ranks, as the launch host need not */
    enum { HOST_COMING, HOST_UP, HOST_LOST } state;
    topology_t *topology; /* shared */
    uint32_t cores;       /* if known without it */
    gpus_t gpus;
} host_t;

/* The rank that asks for a job, and where its answer goes. Zero for mpirun's own job. */
typedef struct {
    proc_t proc;
    uint32_t daemon, ticket;
} spawner_t;

/* A request that has not been launched yet. */
typedef struct order {
    session_t *session;
    request_t request;
    spawner_t spawner;
    bool vetted; /* it would fit, were the hosts idle */
    watch_t *patience;
    bool overdue;
    struct order *prev, *next;
} order_t;

static inline bool order_is_spawn(const order_t *order)
{
    return order->spawner.proc.job != 0;
}

typedef struct {
    bool busy; /* the job has ranks there that are not done */
    uint32_t credit_owed;
} job_host_t;

typedef struct {
    uint32_t id;
    uint32_t number; /* within its session, from 1 */
    job_t *job;
    session_t *session;
    job_host_t *hosts; /* by daemon */
    bool *ended;       /* by rank, where that frees a slot early */
    size_t busy_hosts, unstarted_hosts;
    uint32_t *killed; /* ranks that outlasted their grace time */
    size_t killed_count;
    bool owns_cpus, may_oversubscribe;
    spawner_t spawner;
    bool answer_owed; /* to that */
    bool stillborn;   /* its spawn has failed, so nothing else that it does counts */
    bool someone_joined, someone_left, reminded;
    double first_joined;
    const char *pmix_host, *pmi1_host; /* where a rank first joined by each, or NULL */
    unsigned absences; /* roll calls in a row at which a rank had left without joining */
    UT_hash_handle hh;
} head_job_t;

/* The latest moment of a phase, and the host that it was on. */
typedef struct {
    double at;
    uint32_t daemon;
} milestone_t;

typedef struct {
    double submitted, launched;
    milestone_t phases[JOB_TIMES];
    job_times_t totals;
} timing_t;

/* One client, and for an mpirun its job and all that that spawns. */
struct session {
    head_t *head;
    uint32_t id;
    link_t *link; /* NULL once the client has gone */
    int fds[RENDEZVOUS_FDS];
    enum { CONNECTED, AWAITING_DAEMONS, AWAITING_EXIT, ACTIVE, FINISHED } state;
    submission_t submission;
    console_t *console;
    uint32_t first_job, jobs_launched;
    size_t work; /* orders and jobs */
    size_t input_pending;
    bool input_wanted;

    problem_t verdict; /* status and text; meaningful if `judged` */
    failure_t verdict_kind;
    bool judged, announced, ending;
    bool impatient, named_slow_hosts;
    enum { NOT_ENDING, ASKING_SCHEDULER, SAVING, RANKS_TOLD } end_step;
    ending_t how;
    state_query_t *query; /* NULL without a scheduler */
    watch_t *save_deadline;
    int warning;    /* the last signal that its ranks were sent under a scheduler, or 0 */
    bool owes_term; /* mpirun got the scheduler's, and the ranks may not have */
    double ending_since;
    bool output_moved;
    watch_t *review, *ending_tick, *timeout;

    watch_t *watchdog, *reminder;
    double watchdog_seconds, last_job_ended;
    bool watching;
    timing_t timing;
    session_t *prev, *next;
};

typedef struct roll roll_t;
typedef struct names names_t;

enum { NOTICES_REMEMBERED = 16 };

struct head {
    head_plan_t *plan;
    fleet_t fleet;
    strv_t env;
    daemon_t *daemon;
    router_t *router;
    reception_t *reception;
    const scheduler_t *batch_system; /* whose allocation this is, or NULL */
    state_query_t *query;
    bool scheduler_sent_term;

    host_t *hosts;        /* by daemon */
    uint32_t *fill_order; /* daemons, by position in the pool */
    uint32_t coming;      /* daemons not yet up */
    milestone_t all_up;
    watch_t *reminder;
    topology_t **topologies;
    size_t topology_count;
    detail_t detail, surveying;
    strv_t gpu_overrides; /* with which the hosts' GPUs were surveyed */

    session_t *sessions;
    uint32_t last_session, owner; /* the session that started this head */
    order_t *orders;
    watch_t *scheduler;
    head_job_t *jobs;
    uint32_t last_job;
    names_t *names;
    roll_t *rolls;
    uint32_t last_roll;

    char *notices[NOTICES_REMEMBERED];
    size_t notice_count;
    problem_t failure; /* of the launch, if its status is set */
    bool stopping, exiting;
};

/* head.c */
_Noreturn void head_run(head_t *head, int client);
void head_reply(head_t *head, uint32_t daemon, uint32_t ticket, reply_t status, packer_t *data);
/* Ends every job, and then the daemons. */
void head_stop(head_t *head, const problem_t *why);
void head_exit_if_idle(head_t *head);
void head_end_by_scheduler(head_t *head, double grace);
/* The hosts whose daemons are still being started, or NULL. Caller frees. */
char *head_describe_coming(const head_t *head);

/* session.c: a client's requests */
void session_admit(void *head, link_t *link, int fds[RENDEZVOUS_FDS]);
session_t *session_find(const head_t *head, uint32_t id);
void session_tell(session_t *session, const char *format, ...) PRINTF_LIKE(2);
void session_finish(session_t *session, int status, const char *output);
void session_review_soon(session_t *session);
void session_ask_for_input(session_t *session);

/* verdict.c: how a session ends */
void verdict_init(session_t *session);
/* Records the verdict, if it is the first. */
void session_judge(session_t *session, failure_t kind, const problem_t *problem);
/* The same, and ends the session's jobs. */
void session_fail(session_t *session, failure_t kind, const problem_t *problem);
/* The same, but nothing may hold the ending up: neither a reader nor a host. */
void session_abort(session_t *session, const problem_t *problem);
/* The same, for a cause that may be the first sign of the scheduler's ending the job. */
void session_interrupt(session_t *session, const problem_t *problem);
void session_note_warning(session_t *session, int number);
void session_end_by_scheduler(session_t *session, double grace);
problem_t verdict_of_scheduler(const head_t *head);
/* Tells the client the verdict, once, if there is one. */
void session_announce_verdict(session_t *session);
void session_discard_output(session_t *session);
problem_t verdict_of_signal(int number);

/* scheduler.c: from orders to jobs */
/* Takes the request. */
void order_add(session_t *session, request_t *request, spawner_t spawner);
void orders_cancel(session_t *session);
void schedule(void *head);

/* inventory.c: the hosts' hardware, and what is free */
/* How much must be known of the hosts. False if the request can never be placed. */
bool inventory_detail_needed(const head_t *head, const request_t *request, detail_t *detail,
                             problem_t *problem);
void inventory_begin_survey(head_t *head, detail_t detail, const request_t *request);
void inventory_take_survey(head_t *head, unpacker_t *report);
/* Whose slots count as taken. Lasting jobs are those whose end the order cannot wait for. */
typedef enum { EVERY_JOB, LASTING_JOBS } rivals_t;
bool inventory_place(const order_t *order, rivals_t rivals, map_t *map, uint32_t *all_slots,
                     problem_t *problem);

/* spawn.c */
void spawn_take_request(head_t *head, uint32_t daemon, unpacker_t *in);
/* Tells the user why, and fails the rank's call. */
void spawn_refuse(session_t *session, const spawner_t *spawner, const problem_t *why);

/* jobs.c: jobs that are running */
head_job_t *job_find(const head_t *head, uint32_t id);
/* Takes the map. */
void job_launch(order_t *order, map_t *map, uint32_t universe_size);
void job_take_message(head_t *head, message_t *message);
void job_return_credit(head_t *head, uint32_t id, uint32_t daemon, size_t cost);
void job_write_off_host(head_job_t *job, uint32_t daemon);
/* Sends each of the session's jobs a message with one number. */
void jobs_tell(session_t *session, message_type_t type, uint32_t value);
void jobs_end(session_t *session, ending_t ending);
/* "rank 2 on n3", or "ranks 64-127 on n[3-4]". `ranks` rise. Caller frees. */
char *job_describe_ranks(const head_job_t *job, const uint32_t *ranks, size_t count);

/* names.c */
void names_take_message(head_t *head, message_t *message);
void names_print_waiting(FILE *out, const head_job_t *job);
void names_forget_session(head_t *head, uint32_t session);

/* watchdog.c: roll calls that we make of our own accord */
void watchdog_init(session_t *session);
void watchdog_note_joining(head_job_t *job, uint32_t daemon, bool by_pmix);
void watchdog_note_progress(head_job_t *job);
void watchdog_judge_ended_child(const head_job_t *job);

/* status.c: roll calls that are asked for */
void status_send_to_client(session_t *session, bool as_json);
void status_send_to_daemon(head_t *head, uint32_t daemon, unpacker_t *question);
void status_report_timeout(void *session);

/* timing.c */
void timing_add(timing_t *timing, uint32_t daemon, const job_times_t *times);
void timing_report(session_t *session);
