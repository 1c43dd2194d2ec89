/* The clients that are connected to a head, and the news of the fleet's life that they wait for.
 * The first client is the one that started the head: if that client disconnects before getting its
 * status, the fleet stops. */
#pragma once

#include "orte/head/connection.h"
#include "orte/net/link.h"
#include "orte/proto/dispatcher.h"

typedef struct clients clients_t;

enum { FIRST_CLIENT = 1 };

typedef struct {
    void (*stop)(void *context, const failure_t *why); /* the fleet is to stop */
    callback_fn *changed;                              /* the clients may have become idle */
} clients_handlers_t;

clients_t *clients_create(loop_t *loop, const fleet_t *fleet, const clients_handlers_t *handlers,
                          void *context);
void clients_destroy(clients_t *clients);

/* Registers a module for the first messages of clients. A message's `source` is for clients_find.
 */
void clients_listen(clients_t *clients, const handler_t *handlers, void *context);
/* Takes the link and `stdio`. */
void clients_admit(clients_t *clients, link_t *link, client_stdio_t stdio);
/* NULL once the client has been dropped. */
connection_t *clients_find(const clients_t *clients, uint32_t id);

/* False if the fleet can do no work for this client, which has then been told why: the fleet is
 * stopping, or serves its first client alone. */
bool clients_accept(const clients_t *clients, connection_t *connection);
/* As connection_set_role, for a role that waits for the daemons. If the daemons are up already,
 * `ready` is called at once. */
void clients_await_daemons(const clients_t *clients, connection_t *connection,
                           const client_role_t *role, void *context);
/* Stops the fleet, as the work that it was started for is done. */
void clients_dismiss_fleet(const clients_t *clients);
/* The handler for MSG_STOP. The client is answered when the daemons have gone. */
void clients_take_stop(void *clients, message_t *message);

/* Whether the first client has sent a message or gone, and no role outlasts its client. */
bool clients_are_idle(const clients_t *clients);
/* Sends a line to the first client, and to each whose role awaits the daemons or outlasts its
 * client. */
void clients_tell(const clients_t *clients, const char *line);

/* The fleet's life */
void clients_note_ready(clients_t *clients);
void clients_lose_host(clients_t *clients, const failure_t *why);
/* From now on, work is refused with the `why` of the first call. */
void clients_stop(clients_t *clients, const failure_t *why);
bool clients_are_stopped(const clients_t *clients);
void clients_note_exit(clients_t *clients);
