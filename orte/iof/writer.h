/* Writes to the user's stdout, stderr and files, in order, on a thread of its own.
 *
 * Those descriptors are shared with the user's shell, so they must not be made non-blocking, and a
 * file can block whatever its flags. The functions here are for the loop thread.
 */
#pragma once

#include "opal/util/wire.h"
#include "orte/iof/iof.h"

typedef struct writer writer_t;

typedef struct {
    int fd;     /* used if there is no path; -1 to write nothing */
    char *path; /* appended to; the writer frees it */
    bool fresh; /* make the path's folders, and empty the file, first */
    span_t data;
    /* Passed back untouched. */
    uint32_t job, daemon;
    size_t cost;
} write_t;

/* `error` is an errno, or 0. */
typedef void written_fn(void *context, const write_t *write, int error);

/* Takes the descriptors. */
writer_t *writer_create(const int fds[STREAMS], written_fn *written, void *context);

/* Drops what is waiting, and calls back no more. A thread that is stuck in a write stays, with the
 * descriptors, until the reader moves or goes. */
void writer_destroy(writer_t *writer);

/* Takes a reference to the data's owner. */
void writer_add(writer_t *writer, const write_t *write);

bool writer_is_idle(const writer_t *writer);
