/* From --preload-binary and --preload-files to a list of files. Private to the command line. */
#pragma once

#include "orte/tools/cli/command.h"

/* After the segments have their folders. `here` is mpirun's. */
bool preloads_resolve(command_t *command, const char *here, problem_t *problem);
