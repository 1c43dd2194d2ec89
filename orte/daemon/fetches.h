/* Serves other daemons the data that one rank on this host has committed, when they ask for it. */
#pragma once

#include "orte/daemon/job_table.h"
#include "orte/daemon/parts.h"
#include "orte/mca/dataplane/base/dataplane.h"

typedef struct fetches fetches_t;

/* Call it after job_table_create, so that the table handles each MSG_LAUNCH before this module
 * does. */
fetches_t *fetches_create(const daemon_parts_t *daemon);
/* After every job has been forgotten. */
void fetches_destroy(fetches_t *fetches);
