/* A child that stands where a rank does and blocks every signal, so that /proc shows what it got.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* It dies with this process. Call it before any thread starts. */
pid_t probe_start(void);
bool probe_has_had(pid_t probe, int number);
