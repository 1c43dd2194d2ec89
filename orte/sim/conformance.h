/* The conformance suite for grpcomm components. One run depends only on its size, trial, seed and
 * parameters, so it can be replayed. */
#pragma once

#include "orte/sim/guard.h"
#include "orte/sim/sim.h"

typedef struct {
    uint32_t size;     /* 0 for all */
    const char *trial; /* NULL for all */
    uint64_t seed;
    bool in_process; /* for a debugger: a crash is then this process's own */
    /* Called as each stage begins, and for each size with NULL. */
    void (*progress)(const char *stage, uint32_t size);
} suite_t;

typedef struct {
    bool passed;
    /* Of the last run. The trial is NULL if the file itself was refused. */
    uint32_t size;
    const char *trial;
    char values[ROLLCALL_MAX_PARAMS][32]; /* "" for a parameter that the suite left as it was */
    char failure[1024];
    crash_t crash;
    uint32_t runs;
    uint64_t messages;
    uint32_t every_size_to, largest_size; /* at which a run was taken to its end */
} suite_report_t;

/* The name of a trial, or NULL past the last. */
const char *conformance_trial_name(size_t index);
/* Stops at the first failure. The component runs in a child process, so that its crash or endless
 * loop is a failure like any other. It must have been through guard_load. */
suite_report_t conformance_run(const component_t *component, const grpcomm_choice_t *choice,
                               const suite_t *suite);
