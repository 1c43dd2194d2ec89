/* An MPI library finds its launcher through the environment. Without those variables it raises no
 * error: the program runs as a job of size 1. These functions find the evidence for that, and may
 * block. A rank that never joins is no evidence, as it may only have printed its usage.
 *
 * Needed by: Open MPI 4.1 and 5.0, MPICH 4 and 5.
 * Tests: containers.a_cleared_environment_is_named, containers.no_alarm_without_evidence,
 * containers.a_hidden_clearing_is_noticed_while_the_job_runs
 */
#pragma once

#include <sys/types.h>

#include "opal/util/strv.h"

/* The wrapper and option, such as "env -i", with which a command clears the environment of an MPI
 * program; or NULL. It looks into `sh -c`, and into the script that the command starts with. The
 * caller frees it. */
char *command_find_clearing(const strv_t *argv, const char *wdir, const strv_t *env);

/* Whether a process has loaded an MPI library, has none of the launcher's variables, and is not
 * merely listing its libraries or printing its usage. */
bool process_is_cut_off(pid_t pid);
