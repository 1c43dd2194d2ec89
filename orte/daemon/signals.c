#include "orte/daemon/signals.h"

#include "opal/util/containers.h"
#include <signal.h>

/* Our order for the same SIGTERM may be held up by a busy scheduler, or by an outage of a link. A
 * second signal could cut a checkpoint short, so for this long none is sent. */
#define RECENT_SECONDS 120.0

/* A signal that waits until it is known whether the ranks get it by another way. */
typedef struct held {
    signals_t *signals;
    uint32_t job; /* 0 if it is the scheduler's */
    int number;
    double since;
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
    double received_at = signals->received_at[held->number];
    if (held->job)
        return received_at > 0 &&
               received_at >
                   held->since - (held->number == SIGTERM ? RECENT_SECONDS : SAME_SIGNAL_SECONDS);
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

static void hold(signals_t *signals, uint32_t job, int number, double seconds)
{
    held_t *held = NEW(held_t);
    *held = (held_t){signals, job, number, loop_now(signals->loop),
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
        hold(signals, 0, number, SWEEP_SECONDS);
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
    return xmemdup(&(signals_t){platform, platform_loop(platform), platform_scheduler(platform),
                                handlers, .context = context},
                   sizeof(signals_t));
}

void signals_destroy(signals_t *signals)
{
    held_t *held, *next;
    DL_FOREACH_SAFE (signals->held, held, next)
        held_destroy(held);
    free(signals);
}

/* Stopping and continuing must keep their order, and do no harm twice. */
void signals_relay(signals_t *signals, uint32_t job, int number)
{
    /* A script may pass on what mpirun gets too. */
    for (const held_t *held = signals->held; held; held = held->next)
        if (held->job == job && held->number == number)
            return;
    if (signals->scheduler && signal_is_warning(number))
        hold(signals, job, number, SAME_SIGNAL_SECONDS);
    else
        signals->handlers->deliver(signals->context, job, number);
}

bool signals_has_had_term(const signals_t *signals, double started_at)
{
    double at = signals->received_at[SIGTERM];
    return at > started_at && loop_now(signals->loop) - at < RECENT_SECONDS;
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
