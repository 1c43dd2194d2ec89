/* This daemon's own part of the answers to the head's questions. */
#pragma once

#include "orte/daemon/services.h"
#include "orte/overlay/reduction.h"

typedef struct answers answers_t;

/* Borrows all. */
answers_t *answers_create(platform_t *platform, overlay_t *overlay, fleet_t *fleet,
                          services_t *services);
void answers_destroy(answers_t *answers);
reducer_t *answers_reducer(const answers_t *answers);
