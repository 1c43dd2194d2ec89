/* This daemon's answers to roll calls: its ranks and fences, and if asked their usage and stacks.
 */
#pragma once

#include "orte/daemon/services.h"
#include "orte/overlay/reduction.h"

typedef struct roll_calls roll_calls_t;

/* Borrows all. */
roll_calls_t *roll_calls_create(platform_t *platform, uint32_t self, services_t *services,
                                reducer_t *reducer);
void roll_calls_destroy(roll_calls_t *roll_calls);
/* Leads to reducer_contribute, now or later. */
void roll_calls_answer(roll_calls_t *roll_calls, uint32_t id, const question_t *question);
