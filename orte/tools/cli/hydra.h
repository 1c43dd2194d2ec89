/* What changes for a user who comes from Hydra, MPICH's launcher and the base of Intel's. */
#pragma once

#include "orte/tools/cli/command.h"

/* Hydra takes these options for the whole job, in whichever segment they stand. Ours takes the
 * first segment's for the others' defaults, so they are moved there. */
void hydra_spread_options(command_t *command);

/* Once the pool is known: turns Hydra's habits on if anything shows that they are expected, and
 * gives slots to the hosts for which none are stated. */
void hydra_settle_habits(command_t *command);
