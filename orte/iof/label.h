/* Patterns for the tag before a line, and for the names of output files.
 *
 *   %r rank   %R rank, padded with zeroes   %h host   %p its daemon's number   %s stdout or stderr
 *   %j the job's number under this mpirun, from 1   %g the same from 0   %T the time   %% a percent
 * sign
 */
#pragma once

#include "orte/iof/iof.h"

/* After it comes the number of a later attempt. */
#define RESTART_SUFFIX ".restart"

typedef struct {
    uint32_t job_number;
    uint32_t job_size;
    uint32_t shown_ranks; /* how many of the job's have this stream shown on the console */
    uint32_t rank;
    const char *ranks; /* of a folded line; unless NULL, this stands in for the rank */
    uint32_t daemon;
    const char *host;
    stream_t stream;
    uint32_t restart_count;
} origin_t;

/* Caller frees. */
char *label_expand(const char *pattern, const origin_t *origin);

/* Whether the pattern has a field with one of these letters. */
bool label_has_field(const char *pattern, const char *letters);

/* A pattern that stands for exactly this text. Caller frees. */
char *label_escape(const char *text);

/* Whether some job on these hosts, or for NULL on any, in some attempt, could have had a file of
 * this name. With %T in the pattern, none could. */
bool label_matches(const char *pattern, const char *path, const strv_t *hosts);
/* A pattern for glob() that finds at least those files. Caller frees. */
char *label_glob(const char *pattern);
/* The folder that all of an absolute pattern's files are below, with a final slash. Caller frees.
 */
char *label_fixed_folder(const char *pattern);
