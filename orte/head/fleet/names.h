/* The names that ranks publish and look up. All jobs under one head see the same ones, and a name
 * lasts until it is withdrawn or its mpirun ends. */
#pragma once

#include "orte/overlay/overlay.h"

#include <stdio.h>

typedef struct names names_t;

names_t *names_create(overlay_t *overlay);
/* After every session has been forgotten. */
void names_destroy(names_t *names);

/* For MSG_PUBLISH, MSG_LOOKUP and MSG_UNPUBLISH, from a job of this session. */
void names_handle(names_t *names, uint32_t session, const message_t *request);
void names_print_waiting(const names_t *names, uint32_t job, FILE *out);
void names_forget_session(names_t *names, uint32_t session);
