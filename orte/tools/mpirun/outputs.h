/* The files that mpirun is to write, which are checked before the launch. */
#pragma once

#include "orte/proto/failure.h"
#include "orte/tools/cli/command.h"

/* Settles the records' paths, in the submission. The user's stays NULL unless it can be written. */
bool outputs_prepare_record(command_t *command, problem_t *problem);
/* Locks the folder of --output-filename for as long as this process lives. */
bool outputs_claim_folder(const command_t *command, problem_t *problem);

/* Writes the records that are wanted: the head's, or if that is NULL one made of `failure`.
 * Returns the status to exit with. */
int outputs_write_record(const submission_t *submission, const char *text, const failure_t *failure,
                         int status);
