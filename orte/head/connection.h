/* The head's link to one client: an mpirun, or `rollcall`. The client's first message says what it
 * wants. The module that takes that message gives the connection a role, and in the end an exit
 * status. What is sent after the client has gone is dropped. */
#pragma once

#include "orte/iof/writer.h"
#include "orte/net/link.h"
#include "orte/proto/dispatcher.h"

typedef struct connection connection_t;

/* What a client brings with its first message. */
typedef struct {
    writer_t *writer;
    int input; /* may be -1 */
} client_stdio_t;

void client_stdio_close(client_stdio_t *stdio);

/* What a module wants to hear of, until the client has had its status. Any may be NULL. */
typedef struct {
    /* The daemons are up. A client with such a role is refused if they stop. */
    callback_fn *ready;
    void (*lost_host)(void *context, const failure_t *why);
    callback_fn *gone;    /* the client has disconnected */
    callback_fn *destroy; /* is called even after the status */
    bool outlasts_client; /* the connection stays until it is finished */
} client_role_t;

/* Takes the link and `stdio`. The first message goes to `openers`, with `id` as its source.
 * `changed` is triggered when the connection may be over. */
connection_t *connection_create(link_t *link, uint32_t id, client_stdio_t stdio,
                                const dispatcher_t *openers, watch_t *changed);
void connection_destroy(connection_t *connection);

uint32_t connection_id(const connection_t *connection);
/* Only while the first message is being handled. */
client_stdio_t connection_take_stdio(connection_t *connection);
/* For the client's later messages, until it is finished. */
dispatcher_t *connection_dispatcher(connection_t *connection);

void connection_set_role(connection_t *connection, const client_role_t *role, void *context);
/* The connection's role and the role's context. The role is empty until one is set, and after the
 * connection is finished. */
const client_role_t *connection_role(const connection_t *connection, void **context);

typedef enum { CLIENT_SILENT, CLIENT_SERVED, CLIENT_FINISHED, CLIENT_ABANDONED } client_state_t;

/* CLIENT_ABANDONED means that the client has gone before getting its status. */
client_state_t connection_state(const connection_t *connection);
bool connection_is_open(const connection_t *connection);

void connection_send(connection_t *connection, const message_t *message);
/* A line for the client to print. */
void connection_tell(connection_t *connection, const char *format, ...) PRINTF_LIKE(2);
/* For the module that writes to the client's stderr too. NULL takes the callback away. */
void connection_call_before_telling(connection_t *connection, callback_fn *callback, void *context);
/* The client's exit status, and what it is to put on its stdout. Only the first call counts. */
void connection_finish(connection_t *connection, int status, const char *output);
/* As connection_finish, with the description and the status of a failure. */
void connection_refuse(connection_t *connection, const failure_t *why, const fleet_t *fleet);

size_t connection_backlog(const connection_t *connection);
void connection_flush(connection_t *connection);
