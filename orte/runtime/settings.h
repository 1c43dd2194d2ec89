/* Gathers parameter settings from files, the environment and the command line. */
#pragma once

#include "opal/util/problem.h"
#include "opal/util/strv.h"

/* Put before a name that is meant for a launcher only, so that it is never passed on in silence. */
#define FOR_LAUNCHER "!"

/* Declares every parameter, finds the components, and applies all settings. `given` holds the
 * command line's, as NAME=value. Those that are not ours are added to `for_ranks`, as OMPI_MCA_
 * variables, unless the environment has a stronger value. `site_files` are Open MPI's, the weakest
 * of all, or NULL. */
bool settings_load(const strv_t *given, const strv_t *site_files, strv_t *for_ranks,
                   problem_t *problem);

/* The same in a daemon, whose settings are the head's. It reads only the component files that
 * match the pattern `wanted`. */
void settings_adopt(const strv_t *exported, const char *wanted);
