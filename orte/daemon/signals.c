/* A signal can reach a rank by three ways: from the scheduler itself, from the scheduler through
 * this daemon, and through mpirun and the head. The last two are held for a moment, and dropped if
 * an earlier way has delivered the signal.
 *
 * Many programs take a second SIGTERM for "stop without saving", and a link or a busy scheduler can
 * delay the head's copy for any length of time. So no clock decides about SIGTERM: once the
 * scheduler has sent it to a job's ranks, the head's copy is always dropped. */
#include "orte/daemon/signals.h"

#include "opal/util/bounds.h"
#include "opal/util/containers.h"
#include <signal.h>

/* A signal that waits until it is known whether the ranks get it by another way. */
typedef struct held {
    signals_t *signals;
    uint32_t job; /* 0 if it is the scheduler's */
    int number;
    double since; /* from when the scheduler's signal counts as the same one */
    watch_t *timer;
    struct held *prev, *next;
} held_t;

struct signals {
    platform_t *platform;
    loop_t *loop;
    const scheduler_t *scheduler;
    const signals_handlers_t *handlers;
    void *context;
    bool reach_descendants;
    double received_at[NSIG]; /* 0 for never */
    held_t *held;
};

static bool came_another_way(signals_t *signals, const held_t *held)
{
    if (held->job)
        return signals->received_at[held->number] > held->since;
    signals->reach_descendants |= platform_descendants_have_had(signals->platform, held->number);
    return signals->reach_descendants;
}

static void held_destroy(held_t *held)
{
    DL_DELETE(held->signals->held, held);
    watch_destroy(held->timer);
    free(held);
}

static void release(void *context)
{
    held_t *held = context;
    signals_t *signals = held->signals;
    if (!came_another_way(signals, held))
        signals->handlers->deliver(signals->context, held->job, held->number);
    held_destroy(held);
}

static void hold(signals_t *signals, uint32_t job, int number, double since, double seconds)
{
    held_t *held = NEW(held_t);
    *held = (held_t){.signals = signals,
                     .job = job,
                     .number = number,
                     .since = MAX(since, 0),
                     .timer = watch_timer(signals->loop, release, held)};
    DL_APPEND(signals->held, held);
    timer_set(held->timer, seconds);
}

/* At a time limit, a scheduler may send SIGTERM twice in a row. */
static void take_from_scheduler(signals_t *signals, int number)
{
    double last = signals->received_at[number];
    if (number == SIGTERM && last > 0 && loop_now(signals->loop) - last < SAME_SIGNAL_SECONDS)
        return;
    signals->received_at[number] = loop_now(signals->loop);
    signals->handlers->received(signals->context, number);
    signals->reach_descendants |= platform_descendants_have_had(signals->platform, number);
    if (!signals->reach_descendants)
        hold(signals, 0, number, 0, SWEEP_SECONDS);
}

void signals_take(signals_t *signals, signal_t signal)
{
    if (scheduler_has_sent(signals->scheduler, signal))
        take_from_scheduler(signals, signal.number);
    else if (signal.number == SIGTERM || signal.number == SIGINT)
        signals->handlers->terminated(signals->context, signal.number);
}

signals_t *signals_create(platform_t *platform, const signals_handlers_t *handlers, void *context)
{
    return xmemdup(&(signals_t){.platform = platform,
                                .loop = platform_loop(platform),
                                .scheduler = platform_scheduler(platform),
                                .handlers = handlers,
                                .context = context},
                   sizeof(signals_t));
}

void signals_destroy(signals_t *signals)
{
    held_t *held, *next;
    DL_FOREACH_SAFE (signals->held, held, next)
        held_destroy(held);
    free(signals);
}

/* SIGSTOP and SIGCONT are never held: their order matters, and a repeat does no harm. */
void signals_relay(signals_t *signals, uint32_t job, double launched_at, int number)
{
    /* A batch script may forward a signal that mpirun gets from the scheduler too. */
    for (const held_t *held = signals->held; held; held = held->next)
        if (held->job == job && held->number == number)
            return;
    if (signals->scheduler && signal_is_warning(number))
        hold(signals, job, number,
             number == SIGTERM ? launched_at : loop_now(signals->loop) - SAME_SIGNAL_SECONDS,
             SAME_SIGNAL_SECONDS);
    else
        signals->handlers->deliver(signals->context, job, number);
}

bool signals_has_had_term(const signals_t *signals, double started_at)
{
    return signals->received_at[SIGTERM] > started_at;
}

bool signals_may_sweep_session(const signals_t *signals)
{
    return signals->scheduler && signals->scheduler->tracks_sessions;
}

void signals_look_for_sweep(signals_t *signals)
{
    if (platform_descendants_have_had(signals->platform, SIGTERM))
        signals->received_at[SIGTERM] = loop_now(signals->loop);
}

bool signals_scheduler_sent_term(const signals_t *signals)
{
    return signals->received_at[SIGTERM] > 0;
}

bool signals_reach_descendants(const signals_t *signals)
{
    return signals->reach_descendants && signals_scheduler_sent_term(signals);
}
