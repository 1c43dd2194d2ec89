/* One job's PMI-1 keys on this host. A rank puts keys, enters a barrier, and may then get
 * everyone's. So the barrier is an allgather of what has been put on each host since the last one,
 * and every get is answered locally. */
#pragma once

#include "orte/job/job.h"

typedef struct pmi1_keys pmi1_keys_t;

/* They begin with the job's process mapping and what its parent has put for it. */
pmi1_keys_t *pmi1_keys_create(const job_t *job, uint32_t all_hosts);
/* Takes NULL too. */
void pmi1_keys_destroy(pmi1_keys_t *keys);

void pmi1_keys_put(pmi1_keys_t *keys, const char *key, const char *value);
/* NULL if there is none. The value is borrowed until the next call. */
const char *pmi1_keys_get(pmi1_keys_t *keys, const char *key);

/* This host's contribution to a barrier. Its keys come back with the result. */
bytes_t *pmi1_keys_contribute(pmi1_keys_t *keys);
/* False if the result is damaged. */
bool pmi1_keys_take_result(pmi1_keys_t *keys, span_t result);
