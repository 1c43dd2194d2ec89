/* The conformance suite for grpcomm components: every trial at every size, smallest size first. */
#pragma once

#include "orte/sim/sim.h"

typedef struct {
    uint32_t size;     /* 0 for all */
    const char *trial; /* NULL for all */
    uint64_t seed;
    bool in_process; /* for a debugger: a crash is then this process's own */
} suite_t;

typedef struct {
    bool passed;
    uint32_t size; /* the last one tried */
    const char *trial;
    char failure[1024];
    uint32_t runs;
    uint64_t messages;
} suite_report_t;

/* The name of a trial, or NULL past the last. */
const char *conformance_trial_name(size_t index);

/* Stops at the first failure. The component runs in a child process, so that its crash or endless
 * loop is a failure like any other. */
suite_report_t conformance_run(const grpcomm_choice_t *choice, const suite_t *suite);
