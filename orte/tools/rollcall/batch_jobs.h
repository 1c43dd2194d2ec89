/* A scheduler's jobs as a login node sees them. A subcommand follows such a job by running again,
 * with --here, on the host of the job's script. */
#pragma once

#include "orte/mca/ras/base/scheduler.h"

/* Each job that is entered costs the scheduler a step, so no command enters more than this. */
enum { MOST_JOBS_ENTERED = 8 };

typedef struct {
    const scheduler_t *scheduler; /* NULL for no job */
    char id[32];
    char shown_id[64]; /* as the scheduler's commands print it, such as 12_3 in an array */
    char host[256];
} batch_job_t;

typedef struct {
    batch_job_t *items; /* to be freed */
    size_t count;
    bool is_incomplete; /* the scheduler has not answered, and the user has been told */
} batch_jobs_t;

/* This user's running jobs; or anybody's that has this id. */
batch_jobs_t batch_jobs_list(const char *id);

/* Runs a subcommand of `rollcall` in the job, and returns its status. `words` is its name and its
 * arguments. This one passes on its output, and as `input` says our input. */
int batch_job_run(const batch_job_t *job, const strv_t *words, entry_input_t input);
/* This one keeps the output for the caller to free. It prints no refusal. The subcommand itself may
 * take `seconds`. */
int batch_job_ask(const batch_job_t *job, const strv_t *words, int seconds, char **output);
