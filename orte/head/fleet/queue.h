/* Jobs wait here for the daemons, for a survey of their hardware, and for free slots. */
#pragma once

#include "orte/head/fleet/inventory.h"

typedef struct {
    const owner_t *owner;
    job_spec_t spec;
    spawner_t spawner;
    bool does_without_lost_hosts; /* even if its segments name them */
    double delay;                 /* before it is placed or refused; may be infinite */
    bool awaits_host;             /* so a new host ends the delay */
} queued_job_t;

typedef struct {
    /* Called when the job fits. A handler that returns false triggers `wake` when it is
     * prepared. */
    bool (*is_prepared)(void *context, const map_t *map, watch_t *wake);
    /* The job has left the queue when either handler is called. The handler may take its parts. */
    void (*placed)(void *context, queued_job_t *queued, placement_t *placement);
    void (*refused)(void *context, queued_job_t *queued, const problem_t *problem);
} queue_handlers_t;

typedef struct queue queue_t;

/* Borrows all. No job is placed or refused before queue_open. */
queue_t *queue_create(loop_t *loop, inventory_t *inventory, const jobs_t *jobs);
/* The queue must be empty. */
void queue_destroy(queue_t *queue);
void queue_open(queue_t *queue);
bool queue_is_open(const queue_t *queue);

/* Takes the spec. */
void queue_add(queue_t *queue, queued_job_t *queued, const queue_handlers_t *handlers,
               void *context);
void queue_cancel(queue_t *queue, const owner_t *owner);
/* Oldest first, starting from NULL: one owner's jobs, or all jobs if `owner` is NULL. */
const queued_job_t *queue_next(const queue_t *queue, const owner_t *owner,
                               const queued_job_t *previous);

void queue_note_free_slots(queue_t *queue);
void queue_note_lost_hosts(queue_t *queue);
void queue_note_new_host(queue_t *queue);
/* Has the hosts surveyed, if their slots are not known yet. */
void queue_learn_slots(queue_t *queue);

static inline bool queued_job_is_spawn(const queued_job_t *queued)
{
    return queued->spawner.proc.job != 0;
}
