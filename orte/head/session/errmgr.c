#include "orte/head/session/errmgr.h"

#include "orte/daemon/signals.h"

static bool is_tolerated(const failure_t *failure, const job_options_t *options)
{
    return failure->kind == FAILURE_EXIT && !options->params.errmgr_abort_on_nonzero_status;
}

static bool is_harmless(const failure_t *failure, const job_options_t *options)
{
    return (failure->kind == FAILURE_EXIT_IN_MPI || failure->kind == FAILURE_EXIT_MAYBE_IN_MPI) &&
           failure->status == 0 && options->params.errmgr_allow_exit_without_sync;
}

static bool comes_from_outside(const failure_t *failure)
{
    return failure_subject(failure) == SUBJECT_OUTSIDE || failure->kind == FAILURE_TIMEOUT;
}

/* A scheduler sends these to what is left of a batch script, or kills it. */
static bool may_be_scheduler(const failure_t *failure)
{
    return failure->kind == FAILURE_CLIENT_GONE ||
           (failure->kind == FAILURE_INTERRUPT &&
            (failure->signal == SIGTERM || failure->signal == SIGHUP));
}

bool errmgr_is_rank_death(const failure_t *failure)
{
    return failure->kind == FAILURE_EXIT || failure->kind == FAILURE_EXIT_IN_MPI ||
           failure->kind == FAILURE_SIGNAL || failure->kind == FAILURE_ABORT ||
           failure->kind == FAILURE_ERROR;
}

static bool is_death(const failure_t *failure)
{
    return errmgr_is_rank_death(failure) || failure_is_of_host(failure);
}

bool errmgr_is_termination(const failure_t *failure)
{
    return (failure->kind == FAILURE_INTERRUPT || failure->kind == FAILURE_DAEMON_STOPPED) &&
           failure->signal == SIGTERM;
}

bool errmgr_spoils_survival(const failure_t *failure)
{
    return !failure_is_of_host(failure) && failure->status != 0;
}

bool errmgr_merits_restart(const failure_t *failure, bool was_signalled)
{
    if (failure_exit_status(failure) == 0 || (was_signalled && errmgr_lets_others_save(failure)))
        return false;
    return is_death(failure) || failure->kind == FAILURE_LEFT_EARLY ||
           failure->kind == FAILURE_STUCK || failure->kind == FAILURE_HANG ||
           failure->kind == FAILURE_SERVICE;
}

decision_t errmgr_decide(const failure_t *failure, const situation_t *situation)
{
    if (situation->fleet_is_stopping)
        return (decision_t){REACT_ABORT, SWEEP_SECONDS};
    if (comes_from_outside(failure))
        return (decision_t){REACT_ABORT,
                            may_be_scheduler(failure) ? SAME_SIGNAL_SECONDS : SWEEP_SECONDS};
    if (situation->stage == JOB_REFUSED || is_harmless(failure, situation->options))
        return (decision_t){.reaction = REACT_IGNORE};
    if (failure->kind == FAILURE_EXIT_MAYBE_IN_MPI)
        return (decision_t){.reaction = REACT_WATCH};
    if (situation->stage == JOB_SPAWNING && failure->kind == FAILURE_NOT_STARTED)
        return (decision_t){.reaction = REACT_REFUSE_SPAWN};
    if (situation->can_outlive_ranks && situation->stage == JOB_RUNNING && is_death(failure))
        return (decision_t){.reaction = REACT_SURVIVE};
    return (decision_t){is_tolerated(failure, situation->options) ? REACT_TOLERATE : REACT_END,
                        SWEEP_SECONDS};
}

/* These two follow from another rank's end more often than they cause one. */
static bool is_consequence(const failure_t *failure)
{
    return failure->signal == SIGABRT || failure->signal == SIGPIPE;
}

bool errmgr_lets_others_save(const failure_t *failure)
{
    sigset_t requests = signals_catchable(false);
    return failure->kind == FAILURE_EXIT || failure->kind == FAILURE_EXIT_IN_MPI ||
           failure->kind == FAILURE_ERROR ||
           (failure->kind == FAILURE_SIGNAL && !is_consequence(failure) &&
            sigismember(&requests, failure->signal));
}

static bool is_crash(const failure_t *failure, bool under_scheduler)
{
    return failure->kind == FAILURE_SIGNAL && !is_consequence(failure) &&
           !(under_scheduler && errmgr_lets_others_save(failure));
}

/* A signal from outside or a crash is seldom another rank's doing. And the order of the ranks never
 * decides whether a job has succeeded, as it has after MPI_Abort with 0. */
bool errmgr_may_shift_blame(const failure_t *from, const failure_t *to)
{
    return errmgr_is_rank_death(from) && !is_crash(from, false) && failure_exit_status(from) != 0 &&
           failure_exit_status(to) != 0;
}

/* A crash or a lost host often makes other ranks abort, and their news can be the first to arrive.
 * And when a scheduler signals everything at once, the daemons may be gone before we hear of the
 * signal. */
bool errmgr_outranks(const failure_t *later, const failure_t *earlier, bool under_scheduler)
{
    int terminated = STATUS_SIGNAL_BASE + SIGTERM, earlier_status = failure_exit_status(earlier);
    if (later->kind == FAILURE_REVOKED)
        return true;
    if (failure_subject(later) != SUBJECT_RANK && failure_exit_status(later) == terminated)
        return earlier_status == STATUS_RUNTIME || earlier_status == terminated;
    if (later->kind == FAILURE_HOST_LOST)
        return earlier->kind == FAILURE_ABORT ||
               (earlier->kind == FAILURE_SIGNAL && is_consequence(earlier));
    return is_crash(later, under_scheduler) && earlier->kind == FAILURE_ABORT;
}

/* Before its launch, a job that takes all slots would silently get fewer. */
fleet_decision_t errmgr_decide_for_fleet(const failure_t *failure, fleet_situation_t situation)
{
    if (situation.is_of_latecomer)
        return (fleet_decision_t){.expels_host = true};
    bool is_of_one_host = failure_is_of_host(failure);
    bool can_go_on = situation.is_ready && (situation.is_standing || situation.has_launched);
    return (fleet_decision_t){!is_of_one_host || !can_go_on, is_of_one_host};
}
