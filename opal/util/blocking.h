/* Blocking calls, made away from the loop. Any use of a user's file or of a name service can hang
 * for ever, so a loop hands such work to a pool of threads, and hears of the result later. No call
 * waits for another: the pool grows whenever all of its threads are busy.
 *
 * A call that is stuck outlives whoever wanted it. Its data must therefore own all that it points
 * to, and its work must touch nothing else: not the log, and not the environment. */
#pragma once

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

/* True if the work is over within this time. The caller may then use the data. */
bool call_wait(call_t *call, double seconds);
/* The same, but the time starts again while the thread only lacks a processor. */
bool call_wait_unless_stuck(call_t *call, double seconds);

/* Work names each path before it touches it, as the functions of files.h do. Outside a call, this
 * does nothing. */
void call_note_path(const char *path);
/* The latest such path, or "". Valid until this function is called again. */
const char *call_path(const call_t *call);

/* Closes *fd on the pool unless it is -1, and sets it to -1. Closing a file flushes it. */
void fd_close_later(int *fd);
