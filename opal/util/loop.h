/* The process's one event loop. Only what says so may be called from another thread. */
#pragma once

#include <event2/event.h>
#include <signal.h>
#include <sys/types.h>

#include "opal/util/mem.h"

typedef void callback_fn(void *context);
typedef struct {
    int number;
    pid_t sender; /* -1 if the kernel or this process raised it; 0 for a process out of our sight */
    uid_t user;
} signal_t;
typedef void signal_fn(void *context, signal_t signal);

/* Must not be followed by a fork whose child goes on using the loop. */
void loop_init(void);
/* The same, for a process that watches regular files, which epoll refuses. It cannot post. */
void loop_init_for_files(void);
void loop_run(void);
void loop_stop(void);
struct event_base *loop_base(void);
/* Any thread. */
bool loop_is_this_thread(void);

/* Goes on with a library's event base, which no other thread may be running, so that its events and
 * ours share this thread. Watches move along; nothing else may have been put on loop_base(). The
 * question may be asked on any thread. */
bool loop_can_move_to(const struct event_base *base);
void loop_move_to(struct event_base *base);

/* Seconds on a clock that only moves forward. */
double loop_now(void);

/* Runs `callback` on the loop soon, in the order of posting. Any thread. */
void loop_post(callback_fn *callback, void *context);

/* Delivers a signal on the loop. Call it before any thread starts. */
void loop_on_signal(int number, signal_fn *callback, void *context);
void loop_on_signals(const sigset_t *numbers, signal_fn *callback, void *context);
/* All that a program can handle, but for SIGCHLD. Faults are SIGSEGV, SIGABRT and the like. */
sigset_t signals_catchable(bool with_faults);

/* Calls back whenever a descriptor is ready, or once when its time has come. A callback may destroy
 * its own watch. */
typedef struct watch watch_t;

/* `events` is EV_READ or EV_WRITE. The watch starts enabled, and does not own the descriptor. */
watch_t *watch_fd(int fd, short events, callback_fn *callback, void *context);
void watch_enable(watch_t *watch, bool enabled);
/* Has the callback run soon, as if the descriptor were ready. */
void watch_trigger(watch_t *watch);

/* The timer starts unset. Setting it again replaces the earlier time. */
watch_t *watch_timer(callback_fn *callback, void *context);
void timer_set(watch_t *timer, double seconds);
void timer_cancel(watch_t *timer);
bool timer_is_set(const watch_t *timer);

void watch_destroy(watch_t *watch);

void fd_set_nonblocking(int fd);
/* Closes *fd unless it is -1, and sets it to -1. */
void fd_close(int *fd);
