/* The folder of --output-filename, which one job at a time may write to. */
#pragma once

#include "orte/tools/cli/command.h"

/* Locks it for as long as this process lives. */
bool outputs_claim_folder(const command_t *command, problem_t *problem);
