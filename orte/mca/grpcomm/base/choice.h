/* A loaded grpcomm component with its parameters' values: all that the base needs to run it. */
#pragma once

#include <rollcall/grpcomm.h>

#include "opal/mca/components.h"

typedef struct {
    const char *name;
    const rollcall_grpcomm_algorithm_t *steps;
    size_t state_size;
    int64_t params[ROLLCALL_MAX_PARAMS];
} grpcomm_algorithm_t;

typedef struct {
    grpcomm_algorithm_t allgather;
    grpcomm_algorithm_t xcast;
} grpcomm_choice_t;

/* Loads the component, and `direct` too if the component leaves xcast to it. */
bool grpcomm_choice_load(component_t *component, grpcomm_choice_t *choice, problem_t *problem);
