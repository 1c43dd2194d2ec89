/* All that a daemon does for jobs. It takes what the PMI servers ask for, the head's orders and the
 * data plane's messages each to the module that deals with it, and tracks requests until they are
 * answered. */
#pragma once

#include "orte/daemon/fences.h"

typedef struct services services_t;

/* Borrows all. `settled` is triggered when something has ended that the daemon may be waiting for.
 */
services_t *services_create(platform_t *platform, overlay_t *overlay, signals_t *signals,
                            watch_t *settled);
void services_destroy(services_t *services);
/* False if the collective algorithm cannot be loaded, and then no job may be launched. */
bool services_open(services_t *services, problem_t *problem);

job_table_t *services_jobs(const services_t *services);
collectives_t *services_collectives(const services_t *services);
fences_t *services_fences(const services_t *services);
dataplane_t *services_dataplane(const services_t *services);
pmi_t *services_pmi(const services_t *services);

/* For the head's orders other than MSG_ASK, and for MSG_LINK_OFFER and MSG_RELAY. */
void services_handle(services_t *services, message_t *message);
void services_ask_head(services_t *services, const message_t *request, replier_t replier);
