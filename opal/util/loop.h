/* An event loop. Only what says so may be called from another thread. */
#pragma once

#include <event2/event.h>
#include <signal.h>
#include <sys/types.h>

#include "opal/util/mem.h"

typedef struct loop loop_t;
/* Calls back whenever a descriptor is ready, or once when its time has come. A callback may destroy
 * its own watch. */
typedef struct watch watch_t;

typedef void callback_fn(void *context);

typedef struct {
    int number;
    pid_t sender; /* -1 if the kernel or this process raised it; 0 for a process out of our sight */
    uid_t user;
} signal_t;
typedef void signal_fn(void *context, signal_t signal);

/* Must not be followed by a fork whose child goes on using the loop. */
loop_t *loop_create(void);
/* The same, for a process that watches regular files, which epoll refuses. */
loop_t *loop_create_for_files(void);

/* Time as a simulation keeps it. It calls watch_fire when an appointment is due. */
typedef struct {
    void *context;
    double (*now)(void *context);
    void *(*schedule)(void *context, watch_t *watch, double due);
    void (*cancel)(void *context, void *appointment);
} loop_clock_t;

/* Such a loop has timers and nothing else, and is not run. */
loop_t *loop_create_on(const loop_clock_t *clock);
/* After its watches. */
void loop_destroy(loop_t *loop);

void loop_run(loop_t *loop);
void loop_stop(loop_t *loop);
/* Other threads may activate events on it. */
struct event_base *loop_base(const loop_t *loop);
/* Any thread. */
bool loop_is_this_thread(const loop_t *loop);

/* Seconds on a clock that only moves forward. That of a real loop is monotonic_seconds(). */
double loop_now(const loop_t *loop);
double monotonic_seconds(void);

/* Runs `callback` on the loop soon, in the order of posting. Any thread. */
void loop_post(loop_t *loop, callback_fn *callback, void *context);

/* Delivers signals on the loop. Call it before any thread starts. */
void loop_on_signal(loop_t *loop, int number, signal_fn *callback, void *context);
void loop_on_signals(loop_t *loop, const sigset_t *numbers, signal_fn *callback, void *context);
/* All that a program can handle, but for SIGCHLD. Faults are SIGSEGV, SIGABRT and the like. */
sigset_t signals_catchable(bool with_faults);

/* `events` is EV_READ or EV_WRITE. The watch starts enabled, and does not own the descriptor. */
watch_t *watch_fd(loop_t *loop, int fd, short events, callback_fn *callback, void *context);
void watch_enable(watch_t *watch, bool enabled);
/* Has the callback run soon, as if the descriptor were ready. */
void watch_trigger(watch_t *watch);
/* Runs it now. */
void watch_fire(watch_t *watch);

/* The timer starts unset. Setting it again replaces the earlier time. */
watch_t *watch_timer(loop_t *loop, callback_fn *callback, void *context);
void timer_set(watch_t *timer, double seconds);
void timer_cancel(watch_t *timer);
bool timer_is_set(const watch_t *timer);

void watch_destroy(watch_t *watch);

void fd_set_nonblocking(int fd);
/* Closes *fd unless it is -1, and sets it to -1. */
void fd_close(int *fd);
