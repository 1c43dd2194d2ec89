/* Child processes: starting them clean, reaping them, and finding the strays that they leave. */
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include "opal/sys/blocking.h"
#include "opal/util/strv.h"

typedef void child_exit_fn(void *context, int wait_status);

/* Makes this process the reaper of all its descendants, and raises its soft limit on open files.
 * `on_stray_exit` runs after processes that nobody watches have been reaped. */
void children_init(loop_t *loop, callback_fn *on_stray_exit, void *context);

/* How many files this process may have open. */
size_t children_file_limit(void);

/* Calls back once, when the child has been reaped. A second call replaces the callback; with NULL
 * the child is still no stray, but its end goes unreported. */
void child_watch(pid_t pid, child_exit_fn *callback, void *context);

/* For that callback: what the child has used, with the descendants that it has waited for. */
const struct rusage *child_usage(void);

/* Signals the process group that a child leads, or the child alone if it leads none yet. */
void child_signal(pid_t pid, int number);

/* strerror, but it names the limit that has been reached. Valid until the next call. */
const char *child_error_text(int error);

/* Reaps whatever has ended, without waiting for the signal to be delivered. */
void children_reap(void);

/* The children that nobody watches: orphans that were adopted. The caller frees the array. */
pid_t *children_strays(size_t *count);

/* Runs `become` in a child that shares our memory, and returns when that has called exec or has
 * returned. It must be async-signal-safe, and may leave word of a failure in `context`. */
pid_t child_start(callback_fn *become, void *context);

/* As child_start on a thread of the pool, where a hung file system stops no loop: the call's work
 * runs in the child, and the call is done when the child has called exec or has exited. This
 * returns as soon as the child exists, and has its own copies of our descriptors. Otherwise as
 * call_start. */
call_t *child_start_call(loop_t *loop, const call_type_t *type, void *data, void *owner,
                         pid_t *pid);

/* As execvpe, with these folders for PATH. With `tries_here`, the current folder comes last.
 * Returns the errno that says most. Async-signal-safe. */
int child_exec(char *const *argv, char *const *env, const char *folders, bool tries_here);
#define MISSING_INTERPRETER ELIBACC /* the program exists, but exec gave ENOENT */

/* Leaves the process group and the controlling terminal, by starting a session. After
 * children_keep_session, it does both within the present session. Async-signal-safe. */
void process_detach(void);
void children_keep_session(void);

/* To be called by `become`. Detaches it, undoes the runtime's signal settings and file
 * limit, puts fds[i] at descriptor i (-1 for /dev/null), and closes the rest. The child
 * gets `death_signal` when its parent dies. Async-signal-safe. */
void child_prepare(const int *fds, int fd_count, pid_t parent, int death_signal);

/* Starts a helper program found on PATH, with `fds` as its stdin, stdout and stderr, and `env` as
 * its environment unless that is NULL. Returns -1 with errno set if it could not be started. If
 * that is not known within a moment, the child says so on its stderr and exits with 127. */
pid_t child_spawn(char *const *argv, char *const *env, const int fds[3]);

/* Whether the program would be found on this PATH, which may be NULL. */
bool child_program_exists(const char *program, const char *path);
/* The same for a loop, which it holds for about 2 s at most. A search that is stuck or cannot begin
 * counts as a success, because starting the program would stop at the same place. */
bool child_program_may_exist(const char *program, const char *path);

/* Runs a helper and passes on what it printed, or NULL if it could not be started. It is killed
 * after `seconds`. The callback comes later, from the loop. */
typedef void capture_fn(void *context, const char *output);
void child_capture(char *const *argv, char *const *env, double seconds, capture_fn *callback,
                   void *context);

/* Whether so many more descriptors could be opened. */
bool fds_are_free(size_t wanted);

/* Gives this thread its own copy of the table of descriptors. False where that is not allowed. */
bool fds_unshare(void);
/* Puts fds[i] at descriptor i (-1 for /dev/null), for up to 4, and closes all others. It may block,
 * as closing a file flushes it. Async-signal-safe. */
void fds_keep_only(const int *fds, int count);

/* Closes this descriptor, and all above it. Async-signal-safe. */
void fd_close_from(int first);
