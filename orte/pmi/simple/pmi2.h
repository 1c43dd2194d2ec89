/* Answers the commands of PMI-2, for Slurm's libpmi2 and for MPICH. */
#pragma once

#include "orte/pmi/simple/space.h"

void pmi2_execute(client_t *client, const strv_t *command);
