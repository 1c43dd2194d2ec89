/* Serves other daemons the data that one rank on this host has committed, when they ask for it. */
#pragma once

#include "orte/daemon/job_table.h"
#include "orte/mca/dataplane/base/dataplane.h"

typedef struct fetches fetches_t;

/* Borrows all. */
fetches_t *fetches_create(dataplane_t *plane, pmi_t *pmi, const job_table_t *jobs);
/* After every job has been forgotten. */
void fetches_destroy(fetches_t *fetches);

/* For MSG_FETCH. One that has overtaken its job's launch waits for fetches_serve_early. */
void fetches_take(fetches_t *fetches, const message_t *request);
void fetches_serve_early(fetches_t *fetches);
