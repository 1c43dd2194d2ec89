/* Serves other daemons the data that one rank on this host has committed, when they ask for it. */
#pragma once

#include "orte/daemon/job_table.h"
#include "orte/daemon/parts.h"
#include "orte/mca/dataplane/base/dataplane.h"

typedef struct fetches fetches_t;

/* Call it after job_table_create, so that a launch has been taken when this module hears of it. */
fetches_t *fetches_create(const daemon_parts_t *daemon);
/* After every job has been forgotten. */
void fetches_destroy(fetches_t *fetches);
