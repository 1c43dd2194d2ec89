/* The head's part in `rollcall bench`: it has the daemons run each trial that its client asks for,
 * and puts what went wrong into words. */
#pragma once

#include "orte/head/parts.h"

typedef struct bench bench_t;

/* Borrows both. */
bench_t *bench_create(const head_parts_t *head, connection_t *connection);
/* NULL is ignored. */
void bench_destroy(bench_t *bench);

/* Tells the client how many daemons will take part. */
void bench_note_ready(const bench_t *bench);
/* For MSG_TRIAL, after that. */
void bench_take_trial(bench_t *bench, const trial_t *trial);
