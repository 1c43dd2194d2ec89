/* Which of mpirun's variables its job takes to other hosts. Private to the command line. */
#pragma once

#include "orte/tools/cli/command.h"

/* After the segments have their own variables. */
bool command_choose_forwarded(command_t *command, problem_t *problem);
