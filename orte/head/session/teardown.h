/* Ends a job set, and sees that this takes no longer than it should: announces the root cause,
 * names hosts that are slow, and when it is hurried gives up on them and on a reader that does not
 * read. */
#pragma once

#include "orte/head/session/job_set.h"
#include "orte/head/session/root_cause.h"

typedef struct teardown teardown_t;

/* Borrows all. */
teardown_t *teardown_create(const head_parts_t *head, job_set_t *job_set, root_cause_t *root_cause);
void teardown_destroy(teardown_t *teardown);

/* A second call restarts the grace time. */
void teardown_begin(teardown_t *teardown, ending_t ending);
/* For a job that starts again. */
void teardown_cancel(teardown_t *teardown);
/* From now on the teardown waits for neither a stuck reader nor a stuck host. This may precede
 * teardown_begin. */
void teardown_hurry(teardown_t *teardown);
bool teardown_is_hurried(const teardown_t *teardown);
