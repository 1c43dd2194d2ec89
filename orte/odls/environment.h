/* The variables that a rank starts with, apart from those of PMI. */
#pragma once

#include "orte/hardware/gpus.h"
#include "orte/job/job.h"
#include "orte/proto/fleet.h"

typedef struct {
    const job_t *job;
    uint32_t self;
    const fleet_t *fleet;
    const strv_t *inherited; /* mpirun's on the launch host, otherwise the daemon's */
    const gpus_t *gpus;
    uint32_t first_node_rank; /* the ranks of all jobs on a host are numbered together */
} rank_setting_t;

/* The variables that are mpirun's for its own host's ranks, wherever their daemon runs, and for
 * no others. Ends with NULL. */
extern const char *const launch_host_variables[];

/* What all of one program's ranks on this host have in common. */
strv_t environment_for_program(const rank_setting_t *setting, const program_t *program,
                               const char *wdir);

/* Adds what is one rank's own. */
void environment_add_rank(const rank_setting_t *setting, uint32_t local_rank, strv_t *env);

/* Whether a variable describes one host or one process, so that forwarding it would mislead. */
bool environment_is_local(const char *entry);
