/* The forms in which `rollcall sim` gives its results. */
#pragma once

#include "orte/sim/sim.h"

typedef struct {
    const char *component;
    scenario_t scenario;
    outcome_t outcome;
} result_t;

void result_print_heading(void);
void result_print_row(const result_t *result);
void result_print_json(const result_t *result);

typedef void results_writer_t(FILE *out, const result_t *results, size_t count);
results_writer_t results_write_csv;
/* Time against daemons, or against bytes if the daemons do not vary, on logarithmic axes. */
results_writer_t results_write_svg;
