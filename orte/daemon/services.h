/* Connects the modules that serve a daemon's jobs: the table of jobs, the PMI servers, the fences
 * and the data plane. It takes each request of a rank to the module or the daemon that can answer
 * it, and tracks the request until then, so that no rank waits for a peer or a job that has gone.
 */
#pragma once

#include "orte/daemon/parts.h"
#include "orte/proto/requests.h"

typedef struct services services_t;

/* Borrows the parts, and fills in the rest of them. */
services_t *services_create(daemon_parts_t *daemon);
void services_destroy(services_t *services);

/* False if the collective algorithm cannot be loaded, and then no job may be launched. */
bool services_open(services_t *services, problem_t *problem);

void services_ask_head(services_t *services, const message_t *request, replier_t replier);
