/* A loaded grpcomm component with its parameters' values: all that the base needs to run it. */
#pragma once

#include <rollcall/grpcomm.h>

#include "opal/mca/components.h"

typedef struct {
    const char *name;
    const rollcall_grpcomm_algorithm_t *steps;
    bool (*accepts)(const rollcall_offer_t *offer); /* may be NULL */
    size_t state_size;
    int64_t params[ROLLCALL_MAX_PARAMS];
    rollcall_value_t values[ROLLCALL_MAX_PARAMS];
    /* For the component's memory. The checker replaces them. */
    void *(*allocate)(size_t count, size_t size);
    void (*release)(void *memory);
} grpcomm_algorithm_t;

typedef struct grpcomm_choice {
    grpcomm_algorithm_t allgather;
    grpcomm_algorithm_t xcast;
    struct grpcomm_choice *next; /* takes what it declines, or is NULL */
} grpcomm_choice_t;

/* Loads the component, and `direct` too if the component leaves anything to it. */
bool grpcomm_choice_load(component_t *component, grpcomm_choice_t *choice, problem_t *problem);
/* The same for a list of names, with commas, as far as each may decline. */
bool grpcomm_choice_load_named(const char *names, grpcomm_choice_t *choice, problem_t *problem);
/* Also after loading has failed. */
void grpcomm_choice_clear(grpcomm_choice_t *choice);

const grpcomm_algorithm_t *grpcomm_choose(const grpcomm_choice_t *choice, rollcall_offer_t offer);
/* Gives a parameter, by its position, a value that is known to suit it. The text is borrowed. */
void grpcomm_set_value(grpcomm_algorithm_t *algorithm, size_t index, const char *text, bool is_set);
