/* The document that --record writes. It is a stored format: docs/record.md describes it, and fields
 * are only ever added. */
#pragma once

#include "opal/util/json.h"
#include "orte/head/report/timing.h"

/* A job that has ended. Zero for one that has not. */
typedef struct {
    strv_t hosts; /* in the order of their lowest ranks */
    char *ranks;  /* as JSON objects, with commas between them */
} listed_job_t;

typedef struct {
    const listed_job_t *items;
    size_t count;
} listed_jobs_t;

typedef struct {
    const submission_t *submission;
    const char *launch_host;
    int status;
    double seconds;
    const failure_t *failure; /* or NULL */
    /* The rest is zero in the record of a job that no head has seen to its end. */
    uint32_t failed_job, restarts;
    const fleet_t *fleet;
    const phases_t *phases;
    listed_jobs_t jobs;
    json_t *more_fields;
    double attempt_seconds;
    json_t *earlier_attempts; /* an array, or NULL */
} record_t;

/* The entry of `attempts` for the attempt that the record describes. */
json_t *record_attempt_as_json(const record_t *record);

/* Caller frees. */
char *record_encode(const record_t *record);
