/* Placing a job before any daemon has started, where the hosts need not be asked. */
#pragma once

#include "orte/tools/cli/command.h"

/* Refuses a job spec whose options are wrong, or that asks for more slots than were stated. */
bool preview_check(const command_t *command, problem_t *problem);

bool preview_is_possible(const command_t *command);

/* --display allocation */
void preview_print_pool(const command_t *command);

/* --dry-run */
bool preview_print(const command_t *command, problem_t *problem);
