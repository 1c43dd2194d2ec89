/* One job's keys on this host. A rank puts keys, enters a barrier, and may then get the keys of all
 * who were in it. So a barrier is an allgather of what its members have put, and every get is
 * answered locally. */
#pragma once

#include "orte/job/job.h"

typedef struct keys keys_t;

/* They begin with the job's process mapping and what its parent has put for it. */
keys_t *keys_create(const job_t *job, uint32_t all_hosts);
/* Takes NULL too. */
void keys_destroy(keys_t *keys);

void keys_put(keys_t *keys, uint32_t rank, const char *key, const char *value);
/* NULL if there is none. The value is borrowed until the next call. */
const char *keys_get(keys_t *keys, const char *key);

/* This host's contribution to a barrier: what these ranks, in rising order, have put since `*mark`.
 * That is 0 for a group's first barrier, and is moved on for its next. */
bytes_t *keys_contribute(keys_t *keys, const idset_t *ranks, uint64_t *mark);
/* False if the result is damaged. */
bool keys_take_result(keys_t *keys, span_t result);
/* After a barrier of the whole job: no later one needs to carry what was put up to its mark. */
void keys_retire(keys_t *keys, uint64_t mark);
