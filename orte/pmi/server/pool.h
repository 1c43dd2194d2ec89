/* libpmix in server processes. New jobs go to the newest, until that has served its share; a
 * spawned job goes to its parent's. A server is stopped when it has had no job for a moment. */
#pragma once

#include "orte/pmi/backend.h"

backend_t *server_pool_create(const pmi_host_t *host, const char *tmpdir);
