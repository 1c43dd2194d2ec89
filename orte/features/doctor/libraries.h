/* Which MPI libraries a host has, and what it would load for a program. These read the user's
 * files, and so run off the loop. `env` is what a rank would get. */
#pragma once

#include "orte/features/doctor/doctor.h"

void libraries_check_installed(uint32_t self, const strv_t *env, checks_t *checks);
/* The program does not run: the host's dynamic linker only lists its libraries. */
void libraries_check_program(uint32_t self, const checkup_t *checkup, const strv_t *env,
                             checks_t *checks);
