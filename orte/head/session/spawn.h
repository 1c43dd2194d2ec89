/* A rank's request for another job. */
#pragma once

#include "orte/head/fleet/jobs.h"

/* Completes it with what the new job inherits from the rank's own. */
bool spawn_complete(request_t *request, const running_job_t *job, uint32_t rank, bool is_standing,
                    problem_t *problem);
/* Tells the user why, and fails the rank's call. */
void spawn_refuse(overlay_t *overlay, const owner_t *owner, const spawner_t *spawner,
                  const char *why);
/* For rmaps_base_inherit: fills in what the segment leaves unsaid. */
void spawn_inherit_placement(segment_t *segment, const segment_t *first);
