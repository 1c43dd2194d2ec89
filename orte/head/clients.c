/* The table of connections, and the passing of the fleet's events to their roles. While the head
 * runs, only `sweep` removes a client, from the loop, so a role's callback may finish a connection
 * during a walk of the table. No client waits for a fleet that has stopped: clients_stop refuses
 * the clients that await the daemons, and clients_accept refuses later work for the same reason. */
#include "orte/head/clients.h"

typedef struct {
    uint32_t id;
    connection_t *connection;
    bool awaits_exit;
    UT_hash_handle hh;
} client_t;

struct clients {
    const fleet_t *fleet;
    const clients_handlers_t *handlers;
    void *context;
    dispatcher_t openers;
    client_t *table;
    uint32_t last_id;
    watch_t *sweeper;
    bool is_ready;
    failure_t refusal; /* its detail is NULL until the fleet stops */
};

#define FOR_EACH_CLIENT(client, clients)                                                           \
    for (client_t * (client) = (clients)->table; client; (client) = (client)->hh.next)

static const failure_t no_more_jobs = {
    .kind = FAILURE_REFUSED, .status = STATUS_RUNTIME, .detail = "these daemons take no more jobs"};

static client_t *find(const clients_t *clients, uint32_t id)
{
    client_t *client;
    HASH_FIND(hh, clients->table, &id, sizeof id, client);
    return client;
}

connection_t *clients_find(const clients_t *clients, uint32_t id)
{
    const client_t *client = find(clients, id);
    return client ? client->connection : NULL;
}

bool clients_accept(const clients_t *clients, connection_t *connection)
{
    const failure_t *refusal =
        clients_are_stopped(clients)                                             ? &clients->refusal
        : !clients->fleet->standing && connection_id(connection) != FIRST_CLIENT ? &no_more_jobs
                                                                                 : NULL;
    if (refusal)
        connection_refuse(connection, refusal, clients->fleet);
    return !refusal;
}

void clients_await_daemons(const clients_t *clients, connection_t *connection,
                           const client_role_t *role, void *context)
{
    connection_set_role(connection, role, context);
    if (clients_accept(clients, connection) && clients->is_ready)
        role->ready(context);
}

void clients_dismiss_fleet(const clients_t *clients)
{
    clients->handlers->stop(clients->context, &no_more_jobs);
}

void clients_take_stop(void *context, message_t *message)
{
    const clients_t *clients = context;
    find(clients, message->source)->awaits_exit = true;
    clients->handlers->stop(clients->context, &(failure_t){.kind = FAILURE_DVM_STOPPED});
}

static void answer_await(void *connection)
{
    connection_finish(connection, 0, "");
}

static void on_await(void *clients, message_t *message)
{
    static const client_role_t role = {.ready = answer_await};
    connection_t *connection = clients_find(clients, message->source);
    clients_await_daemons(clients, connection, &role, connection);
}

static void client_destroy(client_t *client)
{
    connection_destroy(client->connection);
    free(client);
}

static void sweep(void *context)
{
    clients_t *clients = context;
    client_t *client, *next;
    HASH_ITER (hh, clients->table, client, next) {
        client_state_t state = connection_state(client->connection);
        if (state == CLIENT_ABANDONED && client->id == FIRST_CLIENT)
            clients->handlers->stop(clients->context, &(failure_t){.kind = FAILURE_CLIENT_GONE});
        if (state != CLIENT_SERVED && !connection_is_open(client->connection)) {
            HASH_DEL(clients->table, client);
            client_destroy(client);
        }
    }
    clients->handlers->changed(clients->context);
}

clients_t *clients_create(loop_t *loop, const fleet_t *fleet, const clients_handlers_t *handlers,
                          void *context)
{
    static const handler_t messages[] = {{MSG_AWAIT, on_await}, {MSG_STOP, clients_take_stop}, {0}};
    clients_t *clients = NEW(clients_t);
    *clients = (clients_t){.fleet = fleet,
                           .handlers = handlers,
                           .context = context,
                           .sweeper = watch_timer(loop, sweep, clients)};
    clients_listen(clients, messages, clients);
    return clients;
}

void clients_destroy(clients_t *clients)
{
    HASH_DESTROY(clients->table, client_destroy);
    dispatcher_clear(&clients->openers);
    watch_destroy(clients->sweeper);
    failure_clear(&clients->refusal);
    free(clients);
}

void clients_listen(clients_t *clients, const handler_t *handlers, void *context)
{
    dispatcher_add(&clients->openers, handlers, context);
}

void clients_admit(clients_t *clients, link_t *link, client_stdio_t stdio)
{
    client_t *client = xmemdup(&(client_t){.id = ++clients->last_id}, sizeof *client);
    HASH_ADD(hh, clients->table, id, sizeof client->id, client);
    client->connection =
        connection_create(link, client->id, stdio, &clients->openers, clients->sweeper);
}

static const client_role_t *role_of(const client_t *client)
{
    return connection_role(client->connection, &(void *){0});
}

bool clients_are_idle(const clients_t *clients)
{
    FOR_EACH_CLIENT (client, clients)
        if (role_of(client)->outlasts_client ||
            (client->id == FIRST_CLIENT && connection_state(client->connection) == CLIENT_SILENT))
            return false;
    return clients->last_id >= FIRST_CLIENT;
}

void clients_tell(const clients_t *clients, const char *line)
{
    FOR_EACH_CLIENT (client, clients)
        if (role_of(client)->outlasts_client || role_of(client)->ready ||
            client->id == FIRST_CLIENT)
            connection_tell(client->connection, "%s", line);
}

void clients_note_ready(clients_t *clients)
{
    clients->is_ready = true;
    FOR_EACH_CLIENT (client, clients) {
        void *context;
        const client_role_t *role = connection_role(client->connection, &context);
        if (role->ready)
            role->ready(context);
    }
}

void clients_lose_host(clients_t *clients, const failure_t *why)
{
    FOR_EACH_CLIENT (client, clients) {
        void *context;
        const client_role_t *role = connection_role(client->connection, &context);
        if (role->lost_host)
            role->lost_host(context, why);
    }
}

bool clients_are_stopped(const clients_t *clients)
{
    return clients->refusal.detail != NULL;
}

void clients_stop(clients_t *clients, const failure_t *why)
{
    if (!clients_are_stopped(clients))
        clients->refusal = failure_copy(why);
    FOR_EACH_CLIENT (client, clients)
        if (role_of(client)->ready && !client->awaits_exit)
            connection_refuse(client->connection, &clients->refusal, clients->fleet);
    watch_trigger(clients->sweeper);
}

/* A client that is still silent has a message on its way, which nobody will read. */
void clients_note_exit(clients_t *clients)
{
    FOR_EACH_CLIENT (client, clients) {
        if (client->awaits_exit)
            connection_finish(client->connection, 0, "");
        else if (connection_state(client->connection) == CLIENT_SILENT && clients->fleet->standing)
            connection_refuse(client->connection, &clients->refusal, clients->fleet);
        connection_flush(client->connection);
    }
}
