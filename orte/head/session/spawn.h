/* The requests of one mpirun's ranks for more jobs, until they are ready to be queued. */
#pragma once

#include "orte/head/parts.h"

typedef struct spawns spawns_t;

/* Takes the job spec. */
typedef void spawn_fn(void *context, job_spec_t *spec, spawner_t spawner);

/* Borrows both. `first` is what the mpirun itself has asked for. */
spawns_t *spawns_create(const head_parts_t *head, const owner_t *owner, const job_spec_t *first,
                        spawn_fn *ready, void *context);
/* After the owner's file calls have been abandoned. */
void spawns_destroy(spawns_t *spawns);

/* Tells the user why, and fails the rank's call. */
void spawn_refuse(overlay_t *overlay, const owner_t *owner, const spawner_t *spawner,
                  const char *why);
