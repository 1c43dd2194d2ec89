/* Where and when one mpirun's job runs again. The session decides whether it does. */
#pragma once

#include "orte/head/parts.h"

typedef struct restarts restarts_t;

/* Borrows both. */
restarts_t *restarts_create(const head_parts_t *head, const owner_t *owner);
void restarts_destroy(restarts_t *restarts);

/* An attempt has been placed. Tells the user of any ranks that have moved. */
void restarts_note_placement(restarts_t *restarts, const job_spec_t *spec, const map_t *map);
/* Whether the failure only shows that a spare cannot start a program which other hosts can. */
bool restarts_blames_spare(const restarts_t *restarts, const failure_t *failure);
/* The attempt has failed after running for so long. Returns the next one, for the queue. */
queued_job_t restarts_plan(restarts_t *restarts, const failure_t *failure, double seconds);
/* The queue has refused that attempt. False if there is no other way to place it. */
bool restarts_plan_otherwise(restarts_t *restarts, queued_job_t *queued);
