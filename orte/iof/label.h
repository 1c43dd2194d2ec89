/* Patterns for the tag before a line, and for the names of output files.
 *
 *   %r rank   %R rank, padded with zeroes   %h host   %p its daemon's number   %s stdout or stderr
 *   %j the job's number under this mpirun, from 1   %g the same from 0   %T the time   %% a percent
 * sign
 */
#pragma once

#include "orte/iof/iof.h"

typedef struct {
    uint32_t job_number;
    uint32_t job_size;
    uint32_t rank;
    uint32_t daemon;
    const char *host;
    stream_t stream;
    uint32_t restart_count;
} origin_t;

/* Caller frees. */
char *label_expand(const char *pattern, const origin_t *origin);

/* A pattern that stands for exactly this text. Caller frees. */
char *label_escape(const char *text);
