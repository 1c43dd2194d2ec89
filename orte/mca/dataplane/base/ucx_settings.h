/* UCX's variables, for the daemon's own use and for the ranks. They are here rather than in the
 * component because UCX reads some as it is loaded, and the ranks need theirs though it never is.
 */
#pragma once

#include "opal/util/problem.h"
#include "opal/util/strv.h"

bool ucx_check_settings(problem_t *problem);

/* Changes this process's environment, so call it before any thread starts, and after taking the
 * copy that children get. `interface` is that of the control link, or NULL. */
void ucx_tune_this_process(const char *interface);

/* Adds what the dataplane_ucx switches ask for. The user's own settings in `user_env` win. */
void ucx_add_rank_settings(const strv_t *user_env, strv_t *env);
