/* mpirun --timing. A daemon's times count from when the launch reached it, so the hosts' clocks
 * need not agree. */
#pragma once

#include "orte/head/connection.h"

/* The latest moment of a phase, and the host that it was on. */
typedef struct {
    double at;
    uint32_t daemon;
} milestone_t;

typedef struct {
    double began, submitted, launched;
    milestone_t phases[JOB_TIMES];
    job_times_t totals;
} timing_t;

void timing_add(timing_t *timing, uint32_t daemon, const job_times_t *times);
typedef struct {
    const char *name;
    double seconds;
    const char *slowest_host; /* or NULL */
} phase_t;

typedef struct {
    phase_t items[JOB_TIMES + 4];
    size_t count;
    double end;
} phases_t;

/* The phases that the job has been through. */
phases_t timing_phases(const timing_t *timing, milestone_t all_up, double now,
                       const fleet_t *fleet);
void timing_report(const timing_t *timing, const phases_t *phases, connection_t *connection);

/* How an attempt has ended, and with the last one its mpirun. */
typedef struct outcome {
    int status;
    const failure_t *failure; /* or NULL */
    uint32_t failed_job;      /* by its number in the session */
    double seconds;           /* since its launch; 0 if it had none */
    phases_t phases;
} outcome_t;
