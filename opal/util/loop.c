#include "opal/util/loop.h"

#include <event2/thread.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

#include "opal/util/containers.h"
#include "opal/util/log.h"
#include "opal/util/problem.h"

struct watch {
    loop_t *loop;
    struct event *event; /* NULL on a simulation's clock, */
    void *appointment;   /* which has this instead */
    callback_fn *callback;
    void *context;
    bool enabled, is_set;
};

typedef struct posted {
    callback_fn *callback;
    void *context;
    struct posted *prev, *next;
} posted_t;

typedef struct {
    signal_fn *callback;
    void *context;
} signal_handler_t;

struct loop {
    loop_clock_t clock;
    struct event_base *base;
    pthread_t thread;

    pthread_mutex_t lock; /* guards `posted` */
    posted_t *posted;
    watch_t *post_watch;

    sigset_t signals;
    int signal_fd;
    watch_t *signal_watch;
    signal_handler_t *handlers; /* by number */
};

static posted_t *next_posted(loop_t *loop)
{
    pthread_mutex_lock(&loop->lock);
    posted_t *posted = loop->posted;
    if (posted)
        DL_DELETE(loop->posted, posted);
    pthread_mutex_unlock(&loop->lock);
    return posted;
}

static void run_posted(void *loop)
{
    for (posted_t *posted; (posted = next_posted(loop)); free(posted))
        posted->callback(posted->context);
}

bool loop_is_this_thread(const loop_t *loop)
{
    return pthread_equal(pthread_self(), loop->thread);
}

void loop_post(loop_t *loop, callback_fn *callback, void *context)
{
    posted_t *posted = NEW(posted_t);
    *posted = (posted_t){.callback = callback, .context = context};
    pthread_mutex_lock(&loop->lock);
    bool was_empty = !loop->posted;
    DL_APPEND(loop->posted, posted);
    pthread_mutex_unlock(&loop->lock);
    if (was_empty)
        watch_trigger(loop->post_watch);
}

static void on_signal_fd(void *context)
{
    const loop_t *loop = context;
    struct signalfd_siginfo info;
    while (read(loop->signal_fd, &info, sizeof info) == sizeof info) {
        bool was_sent = info.ssi_code <= SI_USER && (pid_t) info.ssi_pid != getpid();
        signal_t signal = {.number = (int) info.ssi_signo,
                           .sender = was_sent ? (pid_t) info.ssi_pid : -1,
                           .user = info.ssi_uid};
        loop->handlers[signal.number].callback(loop->handlers[signal.number].context, signal);
    }
}

sigset_t signals_catchable(bool with_faults)
{
    static const int faults[] = {SIGABRT, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS};
    sigset_t numbers;
    sigfillset(&numbers);
    sigdelset(&numbers, SIGKILL);
    sigdelset(&numbers, SIGSTOP);
    sigdelset(&numbers, SIGCHLD);
    for (size_t i = 0; !with_faults && i < COUNT_OF(faults); i++)
        sigdelset(&numbers, faults[i]);
    return numbers;
}

void loop_on_signals(loop_t *loop, const sigset_t *numbers, signal_fn *callback, void *context)
{
    for (int number = 1; number < NSIG; number++) {
        if (sigismember(numbers, number) == 1) {
            loop->handlers[number] = (signal_handler_t){callback, context};
            sigaddset(&loop->signals, number);
        }
    }
    sigprocmask(SIG_BLOCK, &loop->signals, NULL);
    signalfd(loop->signal_fd, &loop->signals, 0);
}

void loop_on_signal(loop_t *loop, int number, signal_fn *callback, void *context)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    loop_on_signals(loop, &one, callback, context);
}

static loop_t *create(int required_features)
{
    loop_t *loop = NEW(loop_t);
    *loop = (loop_t){.thread = pthread_self(),
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .handlers = NEW_ARRAY(signal_handler_t, NSIG)};
    sigemptyset(&loop->signals);
    loop->signal_fd = signalfd(-1, &loop->signals, SFD_CLOEXEC | SFD_NONBLOCK);

    evthread_use_pthreads();
    struct event_config *config = event_config_new();
    event_config_require_features(config, required_features);
    event_config_set_flag(config, EVENT_BASE_FLAG_IGNORE_ENV);
    loop->base = loop->signal_fd >= 0 ? event_base_new_with_config(config) : NULL;
    event_config_free(config);
    if (!loop->base) {
        log_notice("cannot make an event loop; raise the limit on open files (ulimit -n)");
        _exit(STATUS_RUNTIME);
    }
    loop->post_watch = watch_timer(loop, run_posted, loop);
    loop->signal_watch = watch_fd(loop, loop->signal_fd, EV_READ, on_signal_fd, loop);
    signal(SIGPIPE, SIG_IGN);
    return loop;
}

loop_t *loop_create(void)
{
    return create(0);
}

loop_t *loop_create_for_files(void)
{
    return create(EV_FEATURE_FDS);
}

loop_t *loop_create_on(const loop_clock_t *clock)
{
    return xmemdup(&(loop_t){.clock = *clock, .signal_fd = -1}, sizeof(loop_t));
}

void loop_destroy(loop_t *loop)
{
    watch_destroy(loop->post_watch);
    watch_destroy(loop->signal_watch);
    fd_close(&loop->signal_fd);
    if (loop->base)
        event_base_free(loop->base);
    free(loop->handlers);
    free(loop);
}

void loop_run(loop_t *loop)
{
    event_base_dispatch(loop->base);
}

void loop_stop(loop_t *loop)
{
    event_base_loopbreak(loop->base);
}

struct event_base *loop_base(const loop_t *loop)
{
    return loop->base;
}

double monotonic_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double) now.tv_sec + (double) now.tv_nsec / 1e9;
}

double loop_now(const loop_t *loop)
{
    return loop->base ? monotonic_seconds() : loop->clock.now(loop->clock.context);
}

void watch_fire(watch_t *watch)
{
    watch->appointment = NULL;
    watch->is_set = false;
    watch->callback(watch->context);
}

static void on_event(evutil_socket_t fd, short events, void *watch)
{
    watch_fire(watch);
}

static watch_t *watch_create(loop_t *loop, int fd, short events, callback_fn *callback,
                             void *context)
{
    watch_t *watch = NEW(watch_t);
    *watch = (watch_t){.loop = loop, .callback = callback, .context = context};
    if (loop->base && !(watch->event = event_new(loop->base, fd, events, on_event, watch)))
        out_of_memory();
    return watch;
}

watch_t *watch_fd(loop_t *loop, int fd, short events, callback_fn *callback, void *context)
{
    watch_t *watch = watch_create(loop, fd, (short) (events | EV_PERSIST), callback, context);
    watch_enable(watch, true);
    return watch;
}

void watch_enable(watch_t *watch, bool enabled)
{
    if (!watch || enabled == watch->enabled)
        return;
    watch->enabled = enabled;
    if (enabled)
        event_add(watch->event, NULL);
    else
        event_del(watch->event);
}

void watch_trigger(watch_t *watch)
{
    if (watch->event)
        event_active(watch->event, EV_READ, 0);
    else
        timer_set(watch, 0);
}

watch_t *watch_timer(loop_t *loop, callback_fn *callback, void *context)
{
    return watch_create(loop, -1, 0, callback, context);
}

void timer_set(watch_t *timer, double seconds)
{
    const loop_clock_t *clock = &timer->loop->clock;
    time_t whole = (time_t) seconds;
    if (timer->event) {
        evtimer_add(timer->event,
                    (&(struct timeval){whole, (suseconds_t) ((seconds - (double) whole) * 1e6)}));
    } else {
        timer_cancel(timer);
        timer->appointment =
            clock->schedule(clock->context, timer, loop_now(timer->loop) + seconds);
    }
    timer->is_set = true;
}

void timer_cancel(watch_t *timer)
{
    if (timer->event)
        evtimer_del(timer->event);
    else if (timer->appointment)
        timer->loop->clock.cancel(timer->loop->clock.context, timer->appointment);
    timer->appointment = NULL;
    timer->is_set = false;
}

bool timer_is_set(const watch_t *timer)
{
    return timer->is_set;
}

void watch_destroy(watch_t *watch)
{
    if (watch && watch->event)
        event_free(watch->event);
    else if (watch)
        timer_cancel(watch);
    free(watch);
}

void fd_set_nonblocking(int fd)
{
    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
}

void fd_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}
