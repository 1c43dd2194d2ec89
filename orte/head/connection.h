/* The head's link to one client: an mpirun, or `rollcall`. It echoes the client's heartbeats. What
 * is sent after the client has gone is dropped. */
#pragma once

#include "orte/net/link.h"

typedef struct connection connection_t;

/* Takes the link. The handlers must not destroy the connection. */
connection_t *connection_create(link_t *link, const link_handlers_t *handlers, void *context);
void connection_destroy(connection_t *connection);
bool connection_is_open(const connection_t *connection);

void connection_send(connection_t *connection, const message_t *message);
/* A line for the client to print. */
void connection_tell(connection_t *connection, const char *format, ...) PRINTF_LIKE(2);
/* The client's exit status, and what it is to put on its stdout. */
void connection_finish(connection_t *connection, int status, const char *output);
size_t connection_backlog(const connection_t *connection);
void connection_flush(connection_t *connection);
