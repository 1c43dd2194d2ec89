/* Simulated time, on which every process of a run has a loop. */
#pragma once

#include "opal/util/loop.h"
#include "orte/sim/agenda.h"
#include "orte/sim/random.h"

typedef struct {
    agenda_t agenda;
    uint64_t random;
    uint64_t steps;
    double slowest; /* the longest that anything is delayed */
} timeline_t;

/* Nothing runs in one that is frozen. */
typedef struct {
    timeline_t *timeline;
    loop_t *loop;
    bool is_frozen;
} process_clock_t;

void timeline_init(timeline_t *timeline, uint64_t seed, double slowest);
/* After every watch has been destroyed. Returns how many were not. */
size_t timeline_clear(timeline_t *timeline);
/* Runs the next timer. False if there is none. */
bool timeline_step(timeline_t *timeline);
void timeline_run_for(timeline_t *timeline, double seconds);
/* Mostly short, and now and then up to `slowest`. */
double timeline_delay(timeline_t *timeline);

void process_clock_init(process_clock_t *clock, timeline_t *timeline);
