#include "orte/head/connection.h"

#include "opal/sys/blocking.h"
#include "opal/util/bounds.h"

struct connection {
    link_t *link; /* NULL once the client has gone */
    uint32_t id;
    client_state_t state;
    client_stdio_t stdio;
    const dispatcher_t *openers;
    dispatcher_t dispatcher;
    const client_role_t *role;
    void *context;
    watch_t *changed;
    callback_fn *before_telling;
    void *before_telling_context;
};

static const client_role_t no_role;

void client_stdio_close(client_stdio_t *stdio)
{
    if (stdio->writer)
        stdio->writer->destroy(stdio->writer);
    stdio->writer = NULL;
    fd_close_later(&stdio->input);
}

static void on_message(void *context, message_t *message)
{
    connection_t *connection = context;
    message->source = connection->id;
    if (message->type == MSG_HEARTBEAT) {
        link_send(connection->link, message);
    } else if (connection->state == CLIENT_SERVED) {
        dispatch(&connection->dispatcher, message);
    } else if (connection->state == CLIENT_SILENT) {
        connection->state = CLIENT_SERVED;
        if (!dispatch(connection->openers, message)) {
            connection_tell(connection, "these daemons do not take %s", message->type->name);
            connection_finish(connection, STATUS_RUNTIME, "");
        }
        client_stdio_close(&connection->stdio);
    }
}

static void on_closed(void *context, const char *why)
{
    connection_t *connection = context;
    link_destroy(connection->link);
    connection->link = NULL;
    watch_trigger(connection->changed);
    if (connection->state == CLIENT_FINISHED)
        return;
    if (!connection->role->outlasts_client)
        connection->state = CLIENT_ABANDONED;
    if (connection->role->gone)
        connection->role->gone(connection->context);
}

connection_t *connection_create(link_t *link, uint32_t id, client_stdio_t stdio,
                                const dispatcher_t *openers, watch_t *changed)
{
    static const link_handlers_t handlers = {.message = on_message, .closed = on_closed};
    connection_t *connection = xmemdup(&(connection_t){.link = link,
                                                       .id = id,
                                                       .state = CLIENT_SILENT,
                                                       .stdio = stdio,
                                                       .openers = openers,
                                                       .role = &no_role,
                                                       .changed = changed},
                                       sizeof *connection);
    link_listen(link, MAX_FRAME_BYTES, &handlers, connection);
    return connection;
}

void connection_destroy(connection_t *connection)
{
    if (connection->role->destroy)
        connection->role->destroy(connection->context);
    client_stdio_close(&connection->stdio);
    dispatcher_clear(&connection->dispatcher);
    link_destroy(connection->link);
    free(connection);
}

uint32_t connection_id(const connection_t *connection)
{
    return connection->id;
}

client_stdio_t connection_take_stdio(connection_t *connection)
{
    client_stdio_t stdio = connection->stdio;
    connection->stdio = (client_stdio_t){.input = -1};
    return stdio;
}

dispatcher_t *connection_dispatcher(connection_t *connection)
{
    return &connection->dispatcher;
}

void connection_set_role(connection_t *connection, const client_role_t *role, void *context)
{
    connection->role = role;
    connection->context = context;
}

const client_role_t *connection_role(const connection_t *connection, void **context)
{
    *context = connection->context;
    return connection->state == CLIENT_SERVED ? connection->role : &no_role;
}

client_state_t connection_state(const connection_t *connection)
{
    return connection->state;
}

bool connection_is_open(const connection_t *connection)
{
    return connection->link != NULL;
}

size_t connection_backlog(const connection_t *connection)
{
    return link_backlog(connection->link);
}

void connection_send(connection_t *connection, const message_t *message)
{
    link_send(connection->link, message);
}

void connection_tell(connection_t *connection, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *line = xvasprintf(format, arguments);
    va_end(arguments);
    if (connection->before_telling)
        connection->before_telling(connection->before_telling_context);
    connection_send(connection, &(message_t){.type = MSG_NOTICE, .text = line});
    free(line);
}

void connection_call_before_telling(connection_t *connection, callback_fn *callback, void *context)
{
    connection->before_telling = callback;
    connection->before_telling_context = context;
}

void connection_finish(connection_t *connection, int status, const char *output)
{
    if (connection->state == CLIENT_FINISHED || connection->state == CLIENT_ABANDONED)
        return;
    connection->state = CLIENT_FINISHED;
    connection_send(connection,
                    &(message_t){.type = MSG_FINISHED, .finished = {status, span_of_text(output)}});
    watch_trigger(connection->changed);
}

void connection_refuse(connection_t *connection, const failure_t *why, const fleet_t *fleet)
{
    connection_tell(connection, "%s", failure_describe(why, fleet, 1).text);
    connection_finish(connection, failure_exit_status(why), "");
}

void connection_flush(connection_t *connection)
{
    link_flush(connection->link);
}
