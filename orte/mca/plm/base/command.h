/* The command that starts a daemon, once an agent has reached its host. */
#pragma once

#include "orte/proto/fleet.h"

bool daemon_command_check(const fleet_t *fleet, problem_t *problem);
/* Whether --launch-agent does more than name a daemon. */
bool daemon_command_has_wrapper(const fleet_t *fleet);
/* `bootstrap_file` may be NULL. */
strv_t daemon_command_words(const fleet_t *fleet, const char *bootstrap_file);
/* Takes the words. Caller frees. */
char *daemon_command_for_shell(strv_t *words);
