/* UCX's variables, for the daemon's own use and for the ranks. They are here rather than in the
 * component because UCX reads some as it is loaded, and the ranks need theirs though it never is.
 */
#pragma once

#include "opal/util/problem.h"
#include "opal/util/strv.h"

/* What must be allowed for one RDMA port, since UCX spins if it cannot pin a buffer. That leaves
 * room for cards with more transports than Soft-RoCE, and fits Linux's default limit of 8 MB. */
enum { UCX_LOCKED_BYTES_PER_PORT = 6 << 20 };

bool ucx_check_settings(problem_t *problem);

/* Those of mpirun's variables that the daemons' UCX should go by too. */
strv_t ucx_select_variables(const strv_t *forwarded);

/* Changes this process's environment, so call it before any thread starts, and after taking the
 * copy that children get. A host's own variables beat those in `selected`. */
void ucx_tune_this_process(const strv_t *selected);

/* Adds what the dataplane_ucx switches make of the user's own settings in `user_env`. */
void ucx_add_rank_settings(const strv_t *user_env, strv_t *env);
