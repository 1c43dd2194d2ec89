/* Collects the pids of an mpirun's own job, and sends it the table that debuggers read there. */
#pragma once

#include "orte/head/fleet/jobs.h"

typedef struct process_table process_table_t;

process_table_t *process_table_create(void);
void process_table_destroy(process_table_t *table);

/* For MSG_PIDS. */
void process_table_take(process_table_t *table, const running_job_t *job, const message_t *report);
/* A host that is done may never have reported any. */
void process_table_note_done(process_table_t *table, const running_job_t *job, uint32_t daemon);
