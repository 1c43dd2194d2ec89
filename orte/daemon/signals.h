/* Gets each signal to a host's ranks once, when a scheduler signals them too.
 *
 * Depending on how it tracks processes, a scheduler signals only the daemon that it started, or all
 * of the daemon's descendants as well. And it may signal mpirun at the same time, which relays
 * that.
 */
#pragma once

#include "orte/platform/platform.h"

/* Within this time, the same signal from the scheduler and by way of mpirun is one signal. */
#define SAME_SIGNAL_SECONDS 1.0
/* The time that a scheduler takes to signal all of a host's processes, one after the other. */
#define SWEEP_SECONDS 0.25

typedef struct signals signals_t;

typedef struct {
    /* The scheduler has sent the daemon a signal. */
    void (*received)(void *context, int number);
    /* The ranks of one job, or of all jobs for 0, need the signal from this daemon. */
    void (*deliver)(void *context, uint32_t job, int number);
    /* SIGTERM or SIGINT has come from a sender other than the scheduler. */
    void (*terminated)(void *context, int number);
} signals_handlers_t;

signals_t *signals_create(platform_t *platform, const signals_handlers_t *handlers, void *context);
void signals_destroy(signals_t *signals);

/* Takes a signal that this process has received. */
void signals_take(signals_t *signals, signal_t signal);
/* Takes a signal that mpirun has passed on to a job. Times are by loop_now(). */
void signals_relay(signals_t *signals, uint32_t job, double launched_at, int number);
/* Whether a process that started at this time has had the scheduler's SIGTERM, or is about to. */
bool signals_has_had_term(const signals_t *signals, double started_at);
/* A scheduler that signals a whole session reaches the ranks itself, and cannot be told from a
 * user. Under one, let SWEEP_SECONDS pass after a SIGTERM, and then call signals_look_for_sweep. */
bool signals_may_sweep_session(const signals_t *signals);
void signals_look_for_sweep(signals_t *signals);
bool signals_scheduler_sent_term(const signals_t *signals);
/* Whether the scheduler's SIGTERM has reached every descendant of the daemon. */
bool signals_reach_descendants(const signals_t *signals);

/* Whether ranks may take the signal as a call to save their work. */
static inline bool signal_is_warning(int number)
{
    return number != SIGCONT && number != SIGSTOP && number != SIGTSTP;
}

/* Whether a user who sends the signal to mpirun wants the job ended. */
static inline bool signal_asks_to_end(int number)
{
    return number == SIGTERM || number == SIGINT || number == SIGHUP || number == SIGQUIT ||
           number == SIGKILL;
}

/* What the ranks get for a user's signal. They lead sessions of their own, where the kernel ignores
 * SIGTSTP. */
static inline int signal_for_ranks(int number)
{
    return number == SIGTSTP ? SIGSTOP : number;
}
