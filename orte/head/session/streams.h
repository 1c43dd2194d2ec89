/* One mpirun's stdin, stdout and stderr, between mpirun and the ranks of its jobs. */
#pragma once

#include "orte/head/parts.h"
#include "orte/head/session/stderr_notes.h"
#include "orte/iof/writer.h"

typedef struct streams streams_t;

/* Takes the client's descriptors, and borrows the rest. `written` is triggered when the output of a
 * job that has ended has been written or dropped. */
streams_t *streams_create(const head_parts_t *head, const owner_t *owner, watch_t *written);
void streams_destroy(streams_t *streams);

/* Whether mpirun's own job, of this size, has the ranks that --stdin and --output-from name. */
bool streams_check_ranks(const streams_t *streams, uint32_t size, problem_t *problem);
/* Call it before MSG_LAUNCH is sent. Decides whether the rank that reads stdin inherits the
 * descriptor or is sent copies. */
void streams_connect(streams_t *streams, const running_job_t *job);
/* Why another attempt could not be given the same input, or NULL. */
const char *streams_input_loss(const streams_t *streams);
/* Readies the input for another attempt. If that fails, streams_input_loss says why. */
bool streams_rewind_input(streams_t *streams);
/* For the next attempt, which reads the input from its start. */
void streams_restart(streams_t *streams);
void streams_print(streams_t *streams, const char *text);
/* They last as long as the streams. */
const stderr_notes_t *streams_stderr_notes(const streams_t *streams);

void streams_lose_host(streams_t *streams, const running_job_t *job, uint32_t daemon);

/* Shows the lines that --output fold is holding, as a message of ours is to follow them. */
void streams_show_held(streams_t *streams);
/* Call it when no more output is coming. True if all output has been written. */
bool streams_flush(streams_t *streams);
bool streams_are_writing(const streams_t *streams);
/* Whether any output has been written since the last call. */
bool streams_have_moved(streams_t *streams);
/* Drops all output, now and from now on. */
void streams_discard(streams_t *streams);
