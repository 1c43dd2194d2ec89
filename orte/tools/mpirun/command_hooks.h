/* Runs the features' hooks before and after a job. */
#pragma once

#include "orte/proto/failure.h"
#include "orte/tools/cli/command.h"

bool features_prepare(command_t *command, problem_t *problem);
/* Returns the status to exit with. */
int features_finish(const submission_t *submission, const failure_t *failure, int status);
