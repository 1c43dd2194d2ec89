/* Keeps other ranks' repeats of one of Open MPI's help messages off the console, and says from time
 * to time who has repeated it. All that the first rank prints is kept. */
#pragma once

#include "opal/util/loop.h"
#include "opal/util/wire.h"
#include "orte/iof/label.h"

typedef struct repeats repeats_t;

/* Gets one line, without its end. */
typedef void repeats_report_fn(void *context, const char *line);

repeats_t *repeats_create(loop_t *loop, repeats_report_fn *report, void *context);
void repeats_destroy(repeats_t *repeats);

/* The output without its repeats, or NULL if it has none. Caller unrefs. */
bytes_t *repeats_remove(repeats_t *repeats, uint32_t job, const origin_t *origin, span_t output);

/* Reports at once what has not been reported. */
void repeats_flush(repeats_t *repeats);
