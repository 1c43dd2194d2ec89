/* The lazy exchange of a large job. Its fences are still allgathers of every rank's data. But the
 * result stays here, compressed, and libpmix is given a rank's data only when a client gets it.
 * Loop thread only. */
#pragma once

#include "orte/proto/requests.h"

/* The same on every host. A fence among several jobs is never lazy, since a host may not yet have
 * heard of them all. */
bool exchange_is_lazy(const proc_t *procs, size_t count);

/* Runs a fence whose contribution is the one that libpmix has made. The reply has only the data
 * that libpmix must store at once, which is mostly none. Borrows the request until then. */
void exchange_fence(const fence_request_t *request, bool collects, replier_t replier);

/* The rank's data from the latest fence that has collected it, borrowed until the next call.
 * It is empty if a later fence has shown it to be out of date. */
bool exchange_find(proc_t owner, span_t *data);

void exchange_forget_job(uint32_t job);
