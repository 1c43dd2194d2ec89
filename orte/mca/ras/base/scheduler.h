/* What the runtime asks of the scheduler whose job it runs in. A ras component supplies the
 * answers, and nothing else knows that scheduler's variables, commands or habits. */
#pragma once

#include "opal/util/loop.h"
#include "orte/job/job.h"
#include "orte/proto/fleet.h"

typedef struct {
    enum { ALLOCATION_UNKNOWN, ALLOCATION_RUNNING, ALLOCATION_SUSPENDED, ALLOCATION_ENDING } state;
    double grace; /* how long it lets processes live when it ends a job; if ENDING or UNKNOWN */
    char failed_nodes[128]; /* if ENDING: those of its nodes that are down, or "" */
    bool has_time_limit;    /* if RUNNING */
    double seconds_left;
} allocation_state_t;

typedef void allocation_state_fn(void *context, allocation_state_t state);

/* One job's ranks on one host. */
typedef struct {
    const job_t *job;
    const fleet_t *fleet;
    uint32_t self;
    const strv_t *own; /* the environment that this host's daemon was given */
} task_layout_t;

/* What a program that enters a job reads from. */
typedef enum { ENTER_WITHOUT_INPUT, ENTER_WITH_STDIN, ENTER_WITH_TERMINAL } entry_input_t;

typedef struct scheduler {
    const char *title; /* for messages */
    /* Of the job that this process is in, or NULL. */
    const char *(*job_id)(void);
    /* Whether mpirun's variable is the scheduler's and holds for one host. */
    bool (*describes_host)(const char *entry);
    /* It knows a job's processes by their session, so ours must not start new ones. */
    bool tracks_sessions;

    /* The rest may be NULL. */
    /* Whether it holds for the whole job, and must be forwarded whatever the options say. */
    bool (*describes_job)(const char *entry);
    /* Give ranks the variables that its own launcher would. */
    void (*set_job_variables)(const task_layout_t *layout, strv_t *env);
    void (*set_rank_variables)(uint32_t rank, uint32_t local_rank, strv_t *env);
    /* The switch that the host is under, from its daemon's environment; or NULL. Caller frees. */
    char *(*switch_name)(const strv_t *own);

    /* From outside its jobs: a command that prints "ID SHOWN-ID HOST" for each of this user's
     * running jobs, or for anybody's job of this id. HOST is where the job's script runs. False if
     * the scheduler is not installed, or that is no id of its kind. */
    bool (*list_jobs)(const char *id, strv_t *argv);
    /* With list_jobs: the start of a command that runs a program on that host, inside the job. */
    void (*enter_job)(const char *id, const char *host, entry_input_t input, strv_t *argv);

    bool (*has_sent)(signal_t signal);
    /* Answers once, later, from the loop. */
    void (*ask_state)(const struct scheduler *self, allocation_state_fn *answer, void *context);
    /* With ask_state: its name for the time between its SIGTERM and SIGKILL. */
    const char *grace_setting;
} scheduler_t;

/* By the name of its ras component. NULL for NULL, or if this host lacks the component. */
const scheduler_t *scheduler_named(const char *name);
/* The name of the one whose job this process is in, even if the parameter ras excludes it. */
const char *scheduler_around_us(void);
/* False for NULL, and for one that cannot tell. */
bool scheduler_has_sent(const scheduler_t *scheduler, signal_t signal);
/* The answer of any whose variables are set. */
bool schedulers_describe_job(const char *entry);
bool schedulers_describe_host(const char *entry);
/* The first whose list_jobs gives a command, or NULL. */
const scheduler_t *schedulers_list_jobs(const char *id, strv_t *argv);

/* Asks for the allocation's state, one question at a time. */
typedef struct state_query state_query_t;

/* NULL if the scheduler cannot be asked. */
state_query_t *state_query_create(loop_t *loop, const scheduler_t *scheduler,
                                  allocation_state_fn *answer, void *context);
/* No answer comes after this. */
void state_query_destroy(state_query_t *query);
/* An answer will come that is no older than `delay` seconds from now. Callers share answers. */
void state_query_request(state_query_t *query, double delay);
/* False for NULL. */
bool state_query_is_pending(const state_query_t *query);
