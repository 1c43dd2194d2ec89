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
void timing_report(const timing_t *timing, milestone_t all_up, double now, const fleet_t *fleet,
                   connection_t *connection);
