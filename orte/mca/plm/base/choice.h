/* Chooses the plm component for a launch. */
#pragma once

#include "orte/proto/fleet.h"

typedef struct {
    const char *scheduler; /* whose allocation the hosts are, or NULL */
    bool has_remote_hosts, has_joiners;
} plm_needs_t;

/* Sets the fleet's `plm` and `daemons`, unless the launch host can do alone. Sets `is_flat` if only
 * the head can run the agent. */
bool plm_choose(plm_needs_t needs, fleet_t *fleet, bool *is_flat, problem_t *problem);
