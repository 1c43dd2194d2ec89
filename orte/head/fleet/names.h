/* The names that ranks publish and look up. All jobs under one head see the same names, and a name
 * lasts until it is withdrawn or its mpirun ends. */
#pragma once

#include "orte/head/fleet/jobs.h"
#include "orte/overlay/overlay.h"

#include <stdio.h>

typedef struct names names_t;

names_t *names_create(overlay_t *overlay, const jobs_t *jobs);
/* After every session has been forgotten. */
void names_destroy(names_t *names);

void names_print_waiting(const names_t *names, uint32_t job, FILE *out);
void names_forget_session(names_t *names, uint32_t session);
