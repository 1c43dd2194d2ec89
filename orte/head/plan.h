/* What a head is to start. */
#pragma once

#include "orte/mca/ras/base/ras.h"

typedef struct {
    pool_t pool;
    fleet_params_t params;
    uint32_t joiners;       /* daemons that others start, which are then the pool */
    bool admits_latecomers; /* further daemons may join, as spares */
    const char *secret_file;
    const char *dvm_name;        /* NULL except for standing daemons */
    bool outlives_hosts;         /* the job survives a lost host, by ULFM or by starting again */
    bool does_without_bad_hosts; /* a daemon that cannot be started does not fail the launch */
    bool wraps_launch_host;      /* setup_fleet sets this */
    strv_t env;                  /* of the head itself */
    strv_t forwarded;            /* the part of `env` that ranks on other hosts get */
    uint32_t own_cores;          /* of the launch host, if known without its topology */
} head_plan_t;

/* The host whose ranks the head's own daemon runs, or NULL. Where the scheduler starts the daemons,
 * the launch host's ranks get one too: only so do they run in a job step, with its signals,
 * accounting and network. They also get one if --launch-agent has a wrapper to put it in. */
static inline const host_entry_t *plan_own_host(const head_plan_t *plan, const fleet_t *fleet)
{
    return fleet->daemons.are_tasks || plan->wraps_launch_host ? NULL : plan->pool.local;
}
