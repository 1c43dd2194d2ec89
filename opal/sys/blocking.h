/* Blocking calls, made away from the loop. Any use of a user's file or of a name service can hang
 * for ever, so a loop hands such work to a pool of threads, and hears of the result later. No call
 * waits for another: the pool grows whenever all of its threads are busy.
 *
 * A call that is stuck outlives whoever wanted it. Its data must therefore own all that it points
 * to, and its work must touch nothing else: not the log, and not the environment. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "opal/util/loop.h"

typedef struct call call_t;

typedef struct {
    callback_fn *work;                     /* on a thread of the pool */
    void (*done)(void *owner, void *data); /* then on the loop, unless the call was abandoned */
    callback_fn *release;                  /* last, on either thread; it frees the data */
} call_type_t;

/* Takes the data. The call is valid until `done` runs. If no thread can be made, the data is
 * released and the result is NULL, with errno set for child_error_text. The loop must be a real
 * one; or NULL, for a call that is only waited for and then abandoned. */
call_t *call_start(loop_t *loop, const call_type_t *type, void *data, void *owner);
/* `done` will not run, though the work does. Accepts NULL. */
void call_abandon(call_t *call);
/* Abandons the call, and runs `gave_up` in place of `done`, if it is ever stuck for this long. */
typedef void gave_up_fn(void *owner, const char *path);
void call_limit(call_t *call, double seconds, gave_up_fn *gave_up);
/* For work of which a part is worth any wait: the limit does not apply while this is set. */
void call_set_essential(bool is_essential);

/* True if the work is over within this time. The caller may then use the data. */
bool call_wait(call_t *call, double seconds);
/* The same, but the time starts again while the thread only lacks a processor. */
bool call_wait_unless_stuck(call_t *call, double seconds);

/* Work names each path before it touches it, as the functions of files.h do. Outside a call, this
 * does nothing. Async-signal-safe. */
void call_note_path(const char *path);
/* For a child of vfork that goes on with its thread's work, and so is the one that may be stuck. */
void call_note_task(void);
/* The latest such path, if the call came to it at least so long ago and is asleep in the kernel;
 * otherwise NULL. Accepts NULL. The text lasts until this thread asks again. */
const char *call_stuck_path(const call_t *call, double seconds);

/* Whether any call is under way. A leak check at exit would wait for one that is stuck. */
bool calls_are_running(void);

/* For work that makes a child: the kernel sends a child its parent-death signal when the thread
 * that made the child ends, so this thread will never end. */
void call_keep_thread(void);

/* Where call_note_path writes. A reader may see parts of two paths, unless the writer is stuck. */
typedef struct {
    _Atomic pid_t task;
    _Atomic bool is_essential;
    _Atomic double since;
    _Atomic char path[PATH_MAX];
} trace_t;

/* For work that is outside the pool: has this thread note its paths there, or with NULL nowhere. */
void trace_this_thread(trace_t *trace);
const char *trace_stuck_path(const trace_t *trace, double seconds);

/* As fstat, but without asking a file server. Only the type, the device and the inode are set. */
bool fd_identify(int fd, struct stat *status);
/* As fd_close, for what may be a user's file. Closing a file flushes it, so the pool does that. */
void fd_close_later(int *fd);
/* As lseek with SEEK_SET or SEEK_CUR. That asks no file server, but it waits for any process that
 * is reading the same open file. If it is stuck so, the result is -1, and it may yet take effect.
 */
off_t fd_seek_unless_stuck(int fd, off_t offset, int whence);
