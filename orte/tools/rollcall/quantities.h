/* The values that the options of `rollcall sim` and `rollcall bench` take. */
#pragma once

#include "orte/sim/sim.h"

#define COLLECTIVE_OPTIONS_HELP                                                                    \
    "  --operation OP     allgather (the default), barrier or xcast\n"                             \
    "  --bytes N[,...]    from each daemon; k, M and G are powers of 1024 (1k)\n"

/* They are read as seconds, bytes, and bytes a second. */
typedef enum { QUANTITY_TIME, QUANTITY_SIZE, QUANTITY_RATE } quantity_t;

/* Leaves the value as it is if `text` is NULL. */
bool read_quantity(const char *flag, const char *text, quantity_t kind, double *value,
                   problem_t *problem);
/* Fills in the scenario's operation, which may be NULL for an allgather, and its bytes. */
bool read_collective(const char *operation, const char *bytes, scenario_t *scenario,
                     problem_t *problem);
