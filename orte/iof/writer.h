/* Writes to the user's stdout, stderr and files, in order, without blocking the loop. */
#pragma once

#include "opal/util/loop.h"
#include "opal/util/wire.h"
#include "orte/iof/earlier.h"

typedef struct writer writer_t;

typedef struct {
    stream_t stream;        /* used if there is no path; STREAMS to write nothing */
    char *path;             /* appended to; the writer frees it */
    uint32_t restart_count; /* if not 0, ".restartN" is added to a path that is no device */
    bool fresh;             /* make the path's folders first */
    earlier_t *earlier;     /* if set, this is moved and nothing is written; the writer frees it */
    span_t data;
    /* Passed back untouched. */
    uint32_t job, daemon;
    size_t cost;
} write_t;

/* `error` is an errno, or 0. */
typedef void written_fn(void *context, const write_t *write, int error);

struct writer {
    bool has_one_screen; /* stdout and stderr are the same file */
    written_fn *written; /* these two are for its user to set */
    void *context;
    /* Takes a reference to the data's owner. */
    void (*add)(writer_t *writer, const write_t *write);
    bool (*is_idle)(const writer_t *writer);
    /* Drops what is waiting, and calls back no more. */
    void (*destroy)(writer_t *writer);
};

/* Takes the descriptors. They are shared with the user's shell, so they must not be made
 * non-blocking, and a file can block whatever its flags: so it writes on a thread of its own, from
 * its first write on. If there can be no thread, writes fail with the errno that says why. A thread
 * that is stuck when the writer is destroyed stays, with the descriptors, until the reader moves or
 * goes. */
writer_t *thread_writer_create(loop_t *loop, const int fds[STREAMS]);
