#include "orte/odls/signals.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "opal/util/children.h"
#include "opal/util/containers.h"
#include "opal/util/files.h"

/* Long enough for the head to hear of a SIGTERM and ask the scheduler about it. */
#define RECENT_SECONDS (4 * SAME_SIGNAL_SECONDS)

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
    const scheduler_t *scheduler;
    const signals_handlers_t *handlers;
    void *context;
    pid_t probe;
    bool reach_descendants;
    double received_at[NSIG]; /* 0 for never */
    held_t *held;
};

/* A child that stands where a rank does and blocks every signal, so that /proc shows what it got.
 */
static pid_t start_probe(void)
{
    pid_t parent = getpid(), pid = fork();
    if (pid == 0) {
        sigset_t all;
        sigfillset(&all);
        sigprocmask(SIG_SETMASK, &all, NULL);
        setsid();
        closefrom(0);
        prctl(PR_SET_NAME, "rollcall-probe");
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        while (getppid() == parent)
            pause();
        _exit(0);
    }
    if (pid > 0)
        child_watch(pid, NULL, NULL);
    return pid;
}

static bool probe_has_had(pid_t probe, int number)
{
    char *path = xasprintf("/proc/%d/status", probe), *status = file_read(path, NULL);
    const char *pending = status ? strstr(status, "ShdPnd:") : NULL;
    bool has_had = pending && strtoull(strchr(pending, ':') + 1, NULL, 16) >> (number - 1) & 1;
    free(status);
    free(path);
    return has_had;
}

static bool came_another_way(signals_t *signals, const held_t *held)
{
    double received_at = signals->received_at[held->number];
    if (held->job)
        return received_at > 0 && received_at > held->since - SAME_SIGNAL_SECONDS;
    signals->reach_descendants |= probe_has_had(signals->probe, held->number);
    return signals->reach_descendants;
}

static void release(void *context)
{
    held_t *held = context;
    signals_t *signals = held->signals;
    if (!came_another_way(signals, held))
        signals->handlers->deliver(signals->context, held->job, held->number);
    DL_DELETE(signals->held, held);
    watch_destroy(held->timer);
    free(held);
}

static void hold(signals_t *signals, uint32_t job, int number, double seconds)
{
    held_t *held = NEW(held_t);
    *held = (held_t){signals, job, number, loop_now(), .timer = watch_timer(release, held)};
    DL_APPEND(signals->held, held);
    timer_set(held->timer, seconds);
}

/* At a time limit, Slurm sends SIGTERM twice in a row. */
static void take_from_scheduler(signals_t *signals, int number)
{
    double last = signals->received_at[number];
    if (number == SIGTERM && last > 0 && loop_now() - last < SAME_SIGNAL_SECONDS)
        return;
    signals->received_at[number] = loop_now();
    signals->handlers->received(signals->context, number);
    if (!signals->reach_descendants)
        hold(signals, 0, number, SWEEP_SECONDS);
}

static void on_signal(void *context, signal_t signal)
{
    signals_t *signals = context;
    if (signals->scheduler && signals->scheduler->has_sent(signal))
        take_from_scheduler(signals, signal.number);
    else if (signal.number == SIGTERM || signal.number == SIGINT)
        signals->handlers->terminated(signals->context, signal.number);
}

void signals_block(void)
{
    sigset_t blocked = signals_catchable(false);
    sigdelset(&blocked, SIGTERM);
    sigdelset(&blocked, SIGINT);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
}

/* A real fault kills the process although its signal is blocked. A process that the scheduler did
 * not start gets its signals only if it signals all descendants. */
signals_t *signals_create(const scheduler_t *scheduler, bool is_its_task,
                          const signals_handlers_t *handlers, void *context)
{
    signals_t *signals = NEW(signals_t);
    *signals = (signals_t){scheduler, handlers, context, .probe = is_its_task ? start_probe() : -1,
                           .reach_descendants = !is_its_task};
    sigset_t numbers = signals_catchable(scheduler != NULL);
    loop_on_signals(&numbers, on_signal, signals);
    return signals;
}

/* Stopping and continuing must keep their order, and do no harm twice. */
void signals_relay(signals_t *signals, uint32_t job, int number)
{
    for (const held_t *held = signals->held; held; held = held->next)
        if (held->job == job &&
            held->number == number) /* a script may pass on what mpirun gets too */
            return;
    if (signals->scheduler && number != SIGSTOP && number != SIGCONT)
        hold(signals, job, number, SAME_SIGNAL_SECONDS);
    else
        signals->handlers->deliver(signals->context, job, number);
}

bool signals_has_had_term(const signals_t *signals, double started_at)
{
    double at = signals->received_at[SIGTERM];
    return at > started_at && loop_now() - at < RECENT_SECONDS;
}

bool signals_reach_descendants(const signals_t *signals)
{
    return signals->reach_descendants && signals->received_at[SIGTERM] > 0;
}
