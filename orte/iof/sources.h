/* The output of one job's ranks on this host, on its way to the head in whole lines. */
#pragma once

#include "opal/util/loop.h"
#include "orte/iof/iof.h"
#include "orte/job/job.h"
#include "orte/overlay/overlay.h"

typedef struct sources sources_t;

/* `all_closed` runs whenever the last open stream has ended and all of it has been sent. */
sources_t *sources_create(overlay_t *overlay, const job_t *job, callback_fn *all_closed,
                          void *context);
void sources_destroy(sources_t *sources);

/* The descriptor for the rank to write to, which the caller closes; or -1 with errno set. */
int sources_open(sources_t *sources, uint32_t rank, stream_t stream, bool as_terminal);

/* Sends text as if the rank had written it to stderr. */
void sources_insert(sources_t *sources, uint32_t rank, const char *text);

void sources_grant(sources_t *sources, size_t credit);

/* The writers are gone: from now on a stream that is empty has ended. */
void sources_drain(sources_t *sources);

/* Nobody is listening any more. Output is read and dropped, as SIGPIPE would cut a checkpoint
 * short. */
void sources_abandon(sources_t *sources);

bool sources_are_closed(const sources_t *sources);
