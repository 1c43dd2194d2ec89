/* Decides what follows from a failure. These are pure functions: others carry the decisions out. */
#pragma once

#include "orte/job/job.h"
#include "orte/proto/failure.h"

/* How far the spawn that made a job has got. mpirun's own job is JOB_RUNNING from the start. */
typedef enum { JOB_SPAWNING, JOB_RUNNING, JOB_REFUSED } job_stage_t;

typedef struct {
    const job_options_t *options;
    job_stage_t stage; /* of the job that has failed */
    bool fleet_is_stopping;
    bool can_outlive_ranks; /* the user asked for ULFM, the MPI has it, and no end has begun */
} situation_t;

typedef struct {
    enum {
        REACT_IGNORE,
        REACT_WATCH,        /* a failure only if the other ranks turn out to need this rank */
        REACT_TOLERATE,     /* report the failure, and exit with its status in the end */
        REACT_SURVIVE,      /* tell the user and the other ranks, and go on */
        REACT_REFUSE_SPAWN, /* fail the rank's call, and kill what has been started for it */
        REACT_END,          /* end all of this mpirun's jobs */
        REACT_ABORT,        /* end them, and wait for no stuck reader or host */
    } reaction;
    /* The failure may be the first sign that a scheduler is ending the job. The scheduler is asked
     * after this delay, which lets its own news arrive, and before the ranks are signalled. */
    double consult_delay;
} decision_t;

decision_t errmgr_decide(const failure_t *failure, const situation_t *situation);
/* Whether a death that is survived still makes the status, as the rank has chosen to fail. */
bool errmgr_spoils_survival(const failure_t *failure);
/* Whether starting the job again may cure the failure. `was_signalled` says that the user or the
 * scheduler has signalled the ranks recently. */
bool errmgr_merits_restart(const failure_t *failure, bool was_signalled);
/* Whether a rank that failed in this way after a warning signal may just have been the first to
 * finish saving. */
bool errmgr_lets_others_save(const failure_t *failure);
/* Whether `later` is the likelier cause, and should be reported in place of `earlier`. */
bool errmgr_outranks(const failure_t *later, const failure_t *earlier, bool under_scheduler);
/* Whether a rank has failed by itself, after it had started. */
bool errmgr_is_rank_death(const failure_t *failure);
/* Whether `to` may be reported in place of `from`, if the ranks' stderr shows that it came first.
 */
bool errmgr_may_shift_blame(const failure_t *from, const failure_t *to);

typedef struct {
    bool is_standing, is_ready, has_launched;
    bool is_of_latecomer; /* on which nothing depends yet */
} fleet_situation_t;

typedef struct {
    bool stops_fleet;
    bool expels_host;
} fleet_decision_t;

/* For a failure whose job is 0. */
fleet_decision_t errmgr_decide_for_fleet(const failure_t *failure, fleet_situation_t situation);

/* Whether somebody has sent mpirun or a daemon SIGTERM, which asks the ranks to save their work. */
bool errmgr_is_termination(const failure_t *failure);
