/* Holds a component that is being checked to being a pure state machine, and says where it crashes.
 */
#pragma once

#include "orte/mca/grpcomm/base/choice.h"

/* Call it before the component is loaded in any other way. */
void guard_load(const component_t *component);
/* What is wrong with its file, before any of it has run; or NULL. Caller frees. */
char *guard_inspect(const component_t *component);

/* It can be shared with another process. Addresses are as the component's file has them, or 0. */
typedef struct {
    int signal; /* 0 if there has been no crash */
    uintptr_t function, variable;
    const char *misuse; /* of its memory, or NULL */
} crash_t;

/* From now on its variables are read-only and its memory is heap.h's. A crash, or SIGVTALRM, fills
 * `crash` and then ends the process by that signal. */
void guard_engage(const component_t *component, grpcomm_choice_t *choice, crash_t *crash);
void guard_disengage(void);

/* "crashed with SIGSEGV, in its function receive". Caller frees. */
char *crash_describe(const crash_t *crash, const component_t *component);
