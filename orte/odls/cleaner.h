/* A child that removes a daemon's leftovers when that dies, for a daemon that has no supervisor.
 * It stands where a rank does and blocks every signal, so /proc also shows what a scheduler has
 * sent the daemon's descendants. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Call it before any thread starts. */
pid_t cleaner_start(void);
bool cleaner_has_had(pid_t cleaner, int number);
