/* A daemon's answer to QUESTION_HEALTH: its host's checks, and how its links to its parent go. */
#pragma once

#include "orte/daemon/services.h"
#include "orte/overlay/reduction.h"

typedef struct health health_t;

/* Borrows all. */
health_t *health_create(platform_t *platform, overlay_t *overlay, dataplane_t *plane,
                        reducer_t *reducer);
void health_destroy(health_t *health);

/* A question that is asked again replaces the earlier one. */
void health_answer(health_t *health, uint32_t id, const question_t *question);
