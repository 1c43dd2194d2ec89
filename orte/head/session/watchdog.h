/* Calls the roll when one of an mpirun's jobs may be stuck: once if its start-up is slow, and from
 * time to time while some ranks have left and others are still in MPI. A healthy job pays for
 * neither. */
#pragma once

#include "orte/head/parts.h"

typedef struct watchdog watchdog_t;

/* Borrows both. The watchdog does nothing once the owner is ending. */
watchdog_t *watchdog_create(const head_parts_t *head, const owner_t *owner);
void watchdog_destroy(watchdog_t *watchdog);

/* PROGRESS_LEFT also stands for a host's being done. */
void watchdog_note_progress(watchdog_t *watchdog, const running_job_t *job, uint32_t daemon,
                            progress_t progress);
/* Call it before the job is removed. */
void watchdog_note_end(watchdog_t *watchdog, const running_job_t *job);
/* A rank has exited, and may not have finalized. */
void watchdog_check_exit(watchdog_t *watchdog, const running_job_t *job, const failure_t *exit);
