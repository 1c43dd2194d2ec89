/* The files that mpirun is to write, which are checked before the launch. */
#pragma once

#include "orte/proto/failure.h"
#include "orte/tools/cli/command.h"

/* Runs the features' `prepare` hooks. */
bool features_prepare(command_t *command, problem_t *problem);
/* Locks the folder of --output-filename for as long as this process lives. */
bool outputs_claim_folder(const command_t *command, problem_t *problem);

/* Runs their `finish` hooks, and returns the status to exit with. */
int features_finish(const submission_t *submission, const failure_t *failure, int status);
