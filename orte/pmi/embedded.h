/* libpmix in this process, loaded when the first rank needs it. */
#pragma once

#include "orte/pmi/backend.h"

/* Takes `listener`, which is from port_listen, or -1 to have one made when needed. */
backend_t *embedded_create(const pmi_host_t *host, const char *tmpdir, int listener);
