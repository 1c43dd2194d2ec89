/* mpirun's stdin, on its way into the ranks of one job on this host. It comes a chunk at a time,
 * and the next is asked for when every reader has taken the last. */
#pragma once

#include "orte/overlay/overlay.h"

typedef struct feed feed_t;

feed_t *feed_create(overlay_t *overlay, uint32_t job);
void feed_destroy(feed_t *feed);

/* The descriptor for a rank to read, which the caller closes; or -1 with errno set. */
int feed_open(feed_t *feed);

/* Nothing is written until all readers have been opened. */
void feed_start(feed_t *feed);

/* An empty chunk ends the input. */
void feed_write(feed_t *feed, span_t chunk);
