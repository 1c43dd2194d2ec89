/* A daemon's answer to QUESTION_TRIAL: its part in the collectives, their time, and whether every
 * result was right.
 *
 * One round opens the links, and a barrier starts the timed rounds together. The first and the last
 * result are compared byte by byte, off the clock. The base checks that the others have every
 * block.
 */
#pragma once

#include "orte/daemon/services.h"
#include "orte/overlay/reduction.h"

typedef struct trials trials_t;

/* Borrows all. */
trials_t *trials_create(platform_t *platform, overlay_t *overlay, services_t *services,
                        reducer_t *reducer);
void trials_destroy(trials_t *trials);

/* A question that is asked again replaces the earlier one. */
void trials_answer(trials_t *trials, uint32_t id, const question_t *question);
