/* The forms in which `rollcall sim` and `rollcall bench` give their results. */
#pragma once

#include "orte/sim/sim.h"

#define RESULT_OPTIONS_HELP                                                                        \
    "  --json             print a line of JSON for each result\n"                                  \
    "  --csv FILE         write the results as CSV\n"                                              \
    "  --plot FILE        draw them, as SVG\n"

/* What only a result from real hosts has. Its scenario then has the network as it was measured. */
typedef struct {
    uint32_t rounds; /* that its figures are the mean of */
    uint32_t routes; /* a bit for each that was used */
    double modelled_seconds;
} measurement_t;

typedef struct {
    const char *component;
    scenario_t scenario;
    outcome_t outcome;
    measurement_t measured;
} result_t;

typedef struct {
    const char *path; /* NULL unless it is asked for */
    FILE *file;
} result_file_t;

typedef struct {
    bool are_measured;
    const char *json; /* NULL for a table */
    result_file_t csv, plot;
    result_file_t trace; /* which the simulator writes */
    result_t *items;
    size_t count;
} results_t;

/* The files are opened first, so that a long run is not lost for want of one. */
bool results_open(results_t *results, problem_t *problem);
/* Writes them, and returns `status` unless that fails. */
int results_close(results_t *results, int status);

void results_print_network(const results_t *results, const network_model_t *network,
                           uint32_t routes);
/* Prints one of the items, and says why if it has failed. False then. */
bool results_print(const results_t *results, const result_t *result);

/* A line on stderr. On a terminal it replaces the last, and is there until it is cleared. */
void progress_show(const char *format, ...) PRINTF_LIKE(1);
void progress_clear(void);
