/* The variables that steer Intel MPI's launcher. Each stands for an option, and yields to one. */
#pragma once

#include "orte/tools/cli/command.h"

/* Before the parameters are loaded, as some are among those. It names the variables that have no
 * effect. */
bool intel_apply_variables(command_t *command, bool is_open_mpi, problem_t *problem);
