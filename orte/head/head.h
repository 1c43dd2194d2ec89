/* The head: starts the daemons, places jobs on them, and gives each mpirun its status. This module
 * has the head's life cycle, which is also the fleet's. */
#pragma once

#include "orte/head/session/streams.h"

typedef struct head head_t;

typedef struct {
    callback_fn *exiting;  /* the head admits no more clients */
    callback_fn *finished; /* all daemons have gone; must not destroy the head */
    void *context;
} head_handlers_t;

/* Borrows the platform, the plan, and the fleet, which inventory_number_hosts has filled. */
head_t *head_create(platform_t *platform, head_plan_t *plan, fleet_t *fleet,
                    const head_handlers_t *handlers);
void head_destroy(head_t *head);

/* Takes the link and `stdio`. The head does not exit before its first client has come. */
void head_admit(head_t *head, link_t *link, client_stdio_t stdio);
/* Sends a line as clients_tell does, unless the head is exiting. */
void head_tell(head_t *head, const char *line);
/* Ends every job, and then the daemons. */
void head_stop(head_t *head, const failure_t *why);
