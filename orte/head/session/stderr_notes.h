/* What one mpirun remembers of its ranks' stderr, in case a job fails: the last error that each
 * rank has reported, and the end of what the console has not shown. */
#pragma once

#include "orte/head/fleet/jobs.h"
#include "orte/libraries/error_texts.h"

typedef struct {
    error_text_t error;
    double time; /* when the start of that report arrived */
    uint32_t host;
    char *unshown; /* or NULL */
} rank_notes_t;

typedef struct job_notes {
    uint32_t id, number, size;
    rank_notes_t *ranks;
    struct job_notes *prev, *next;
} job_notes_t;

/* Only jobs that have written something of note. Zero is empty. */
typedef struct {
    job_notes_t *jobs;
} stderr_notes_t;

void stderr_notes_take(stderr_notes_t *notes, const running_job_t *job, uint32_t rank,
                       span_t output, bool is_shown, double now);
/* All zero for a rank that has written nothing of note. */
rank_notes_t stderr_notes_find(const stderr_notes_t *notes, proc_t proc);
/* The last few lines of the rank's unshown stderr, each after a newline and an indent; or NULL.
 * Caller frees. */
char *stderr_notes_quote(const stderr_notes_t *notes, proc_t proc);

/* Keeps only the notes on jobs that are running. With NULL, that is none. */
void stderr_notes_prune(stderr_notes_t *notes, const jobs_t *jobs);
