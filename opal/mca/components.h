/* The components on this host: finding, choosing and loading them. They last as long as the
 * process. Loop thread only. */
#pragma once

#include <rollcall/mca.h>

#include "opal/util/problem.h"
#include "opal/util/wire.h"

typedef struct component {
    char *path;
    rollcall_descriptor_t descriptor;
    const void *module;    /* once loaded */
    bool is_named_by_file; /* so other hosts may not have it */
    enum { MAY_APPLY, APPLIES, DOES_NOT_APPLY } applicability;
    struct component *prev, *next;
} component_t;

#define ALL_COMPONENTS "mca_*_*.so"

/* Reads the descriptors of the files that match a ksh pattern, in the folders of
 * mca_base_component_path and then in the installation, and declares their parameters. The first of
 * each name wins. Bad files draw a notice. */
void components_scan(const char *pattern);

/* Adds one file, ahead of any component of its name. */
component_t *component_add_file(const char *path, problem_t *problem);

/* The same for the contents of a file. */
component_t *component_add_image(span_t image, problem_t *problem);
bool component_name_is_file(const char *name);
/* Checks a descriptor that came out of the file `path`. */
bool component_read_descriptor(span_t section, const char *path, rollcall_descriptor_t *descriptor,
                               problem_t *problem);

/* The first component; follow `next` for the rest. */
component_t *components_first(void);
component_t *component_find(const char *framework, const char *name, problem_t *problem);

typedef struct {
    component_t **items; /* best first; the caller frees the array */
    size_t count;
    bool named; /* the user listed them, rather than leave the choice to us */
} selection_t;

/* `request` is the value of the parameter that has the framework's name: empty, "a,b" or "^a,b".
 * Leaves out the components that do not apply, unless they are named; only for that reason can a
 * successful selection be empty. */
bool components_select(const char *framework, const char *request, selection_t *selection,
                       problem_t *problem);

/* For the `params` of a component that is passed over unless it is named, or a variable that
 * matches is set. Loading a file costs a tenth of a millisecond, which adds up. The pattern lies in
 * the last slot under the empty name, which ends the list of parameters and so is never one. */
#define VARIABLES_SLOT (ROLLCALL_MAX_PARAMS - 1)
#define NEEDS_VARIABLES(pattern) [VARIABLES_SLOT] = {.name = "", .default_value = {pattern}}

/* False if it needs variables, and none of them is set. */
bool component_applies(component_t *component);

/* The component's module, or NULL. */
const void *component_load(component_t *component, problem_t *problem);

/* A symbol of one of our plugins that is no component, or NULL. The file is loaded for good. */
const void *plugin_load_installed(const char *file, const char *symbol, problem_t *problem);

/* The full name of a component's parameter. Caller frees. */
char *component_param_name(const component_t *component, size_t index);
