/* The daemons' warnings about their hosts, for one mpirun's user. Hosts that give the same warning
 * at about the same time share one line, and no host is named twice for one warning. */
#pragma once

#include "orte/head/parts.h"

typedef struct host_warnings host_warnings_t;

/* Borrows both. */
host_warnings_t *host_warnings_create(const head_parts_t *head, connection_t *connection);
void host_warnings_destroy(host_warnings_t *warnings);

/* Registers the handlers for MSG_WARNING and MSG_ROUTE_WARNING. */
void host_warnings_listen(host_warnings_t *warnings, dispatcher_t *reports);
void host_warnings_add(host_warnings_t *warnings, uint32_t daemon, const char *text);
/* Waits no longer for other hosts. */
void host_warnings_flush(host_warnings_t *warnings);
