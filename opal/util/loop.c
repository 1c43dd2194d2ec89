#include "opal/util/loop.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

#include "opal/util/containers.h"
#include "opal/util/log.h"
#include "opal/util/problem.h"

struct watch {
    struct event *event;
    callback_fn *callback;
    void *context;
    bool enabled, triggered;
    double due; /* 0 unless it is a timer that is set */
    watch_t *prev, *next;
};

typedef struct letter {
    callback_fn *callback;
    void *context;
    struct letter *prev, *next;
} letter_t;

static struct {
    struct event_base *base;
    pthread_t thread;
    watch_t *watches;
    bool stopped;
    pthread_mutex_t lock; /* guards `letters` */
    letter_t *letters;
    int doorbell;
    watch_t *doorbell_watch;
    sigset_t signals;
    int signal_fd;
    watch_t *signal_watch;
    struct {
        signal_fn *callback;
        void *context;
    } handlers[NSIG];
} loop = {.lock = PTHREAD_MUTEX_INITIALIZER};

static letter_t *next_letter(void)
{
    pthread_mutex_lock(&loop.lock);
    letter_t *letter = loop.letters;
    if (letter)
        DL_DELETE(loop.letters, letter);
    pthread_mutex_unlock(&loop.lock);
    return letter;
}

static void on_doorbell(void *unused)
{
    for (letter_t *letter; (letter = next_letter()); free(letter))
        letter->callback(letter->context);
}

bool loop_is_this_thread(void)
{
    return pthread_equal(pthread_self(), loop.thread);
}

void loop_post(callback_fn *callback, void *context)
{
    letter_t *letter = NEW(letter_t);
    *letter = (letter_t){.callback = callback, .context = context};
    pthread_mutex_lock(&loop.lock);
    bool was_empty = !loop.letters;
    DL_APPEND(loop.letters, letter);
    pthread_mutex_unlock(&loop.lock);
    if (!was_empty)
        return;
    if (loop_is_this_thread())
        watch_trigger(loop.doorbell_watch);
    else
        eventfd_write(loop.doorbell, 1);
}

static void on_signal_fd(void *unused)
{
    struct signalfd_siginfo info;
    while (read(loop.signal_fd, &info, sizeof info) == sizeof info) {
        bool was_sent = info.ssi_code <= SI_USER && (pid_t) info.ssi_pid != getpid();
        signal_t signal = {(int) info.ssi_signo, was_sent ? (pid_t) info.ssi_pid : -1,
                           info.ssi_uid};
        loop.handlers[signal.number].callback(loop.handlers[signal.number].context, signal);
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

void loop_on_signals(const sigset_t *numbers, signal_fn *callback, void *context)
{
    for (int number = 1; number < NSIG; number++) {
        if (sigismember(numbers, number) == 1) {
            loop.handlers[number].callback = callback;
            loop.handlers[number].context = context;
            sigaddset(&loop.signals, number);
        }
    }
    sigprocmask(SIG_BLOCK, &loop.signals, NULL);
    signalfd(loop.signal_fd, &loop.signals, 0);
}

void loop_on_signal(int number, signal_fn *callback, void *context)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    loop_on_signals(&one, callback, context);
}

static void start(int required_features)
{
    struct event_config *config = event_config_new();
    event_config_require_features(config, required_features);
    event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV);
    loop.thread = pthread_self();
    sigemptyset(&loop.signals);
    loop.doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    loop.signal_fd = signalfd(-1, &loop.signals, SFD_CLOEXEC | SFD_NONBLOCK);
    loop.base = loop.signal_fd >= 0 ? event_base_new_with_config(config) : NULL;
    event_config_free(config);
    if (!loop.base) {
        log_notice("cannot make an event loop; raise the limit on open files (ulimit -n)");
        _exit(STATUS_RUNTIME);
    }
    /* Edge-triggered, so that it need never be read. */
    loop.doorbell_watch = watch_fd(loop.doorbell, EV_READ | EV_ET, on_doorbell, NULL);
    loop.signal_watch = watch_fd(loop.signal_fd, EV_READ, on_signal_fd, NULL);
    signal(SIGPIPE, SIG_IGN);
}

void loop_init(void)
{
    start(EV_FEATURE_ET);
}

void loop_init_for_files(void)
{
    start(EV_FEATURE_FDS);
}

void loop_run(void)
{
    while (!loop.stopped) {
        struct event_base *base = loop.base;
        event_base_dispatch(base);
        if (base != loop.base)
            event_base_free(base);
    }
    loop.stopped = false;
}

static void move_watch(watch_t *watch)
{
    event_del(watch->event);
    event_base_set(loop.base, watch->event);
    if (watch->enabled)
        event_add(watch->event, NULL);
    if (timer_is_set(watch))
        timer_set(watch, MAX(watch->due - loop_now(), 0));
    if (watch->triggered)
        watch_trigger(watch);
}

bool loop_can_move_to(const struct event_base *base)
{
    return event_base_get_features(base) & EV_FEATURE_ET;
}

void loop_move_to(struct event_base *base)
{
    event_base_loopbreak(loop.base);
    loop.base = base;
    for (watch_t *watch = loop.watches; watch; watch = watch->next)
        move_watch(watch);
}

void loop_stop(void)
{
    loop.stopped = true;
    event_base_loopbreak(loop.base);
}

struct event_base *loop_base(void)
{
    return loop.base;
}

double loop_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double) now.tv_sec + (double) now.tv_nsec / 1e9;
}

static void on_event(evutil_socket_t fd, short events, void *context)
{
    watch_t *watch = context;
    watch->triggered = false;
    watch->due = 0;
    watch->callback(watch->context);
}

static watch_t *watch_create(int fd, short events, callback_fn *callback, void *context)
{
    watch_t *watch = NEW(watch_t);
    *watch = (watch_t){.event = event_new(loop.base, fd, events, on_event, watch),
                       .callback = callback,
                       .context = context};
    if (!watch->event)
        out_of_memory();
    DL_APPEND(loop.watches, watch);
    return watch;
}

watch_t *watch_fd(int fd, short events, callback_fn *callback, void *context)
{
    watch_t *watch = watch_create(fd, (short) (events | EV_PERSIST), callback, context);
    watch_enable(watch, true);
    return watch;
}

void watch_enable(watch_t *watch, bool enabled)
{
    if (!watch || enabled == watch->enabled)
        return;
    watch->enabled = enabled;
    watch->triggered &= enabled;
    if (enabled)
        event_add(watch->event, NULL);
    else
        event_del(watch->event);
}

void watch_trigger(watch_t *watch)
{
    watch->triggered = true;
    event_active(watch->event, EV_READ, 0);
}

watch_t *watch_timer(callback_fn *callback, void *context)
{
    return watch_create(-1, 0, callback, context);
}

void timer_set(watch_t *timer, double seconds)
{
    timer->due = loop_now() + seconds;
    time_t whole = (time_t) seconds;
    evtimer_add(timer->event,
                (&(struct timeval){whole, (suseconds_t) ((seconds - (double) whole) * 1e6)}));
}

void timer_cancel(watch_t *timer)
{
    timer->triggered = false;
    timer->due = 0;
    evtimer_del(timer->event);
}

bool timer_is_set(const watch_t *timer)
{
    return timer->due > 0;
}

void watch_destroy(watch_t *watch)
{
    if (!watch)
        return;
    DL_DELETE(loop.watches, watch);
    event_free(watch->event);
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
