#include "orte/head/connection.h"

#include "opal/util/bounds.h"

struct connection {
    link_t *link; /* NULL once the client has gone */
    const link_handlers_t *handlers;
    void *context;
};

static void on_message(void *context, message_t *message)
{
    connection_t *connection = context;
    if (message->type == MSG_HEARTBEAT)
        link_send(connection->link, message);
    else
        connection->handlers->message(connection->context, message);
}

static void on_closed(void *context, const char *why)
{
    connection_t *connection = context;
    link_destroy(connection->link);
    connection->link = NULL;
    connection->handlers->closed(connection->context, why);
}

connection_t *connection_create(link_t *link, const link_handlers_t *handlers, void *context)
{
    static const link_handlers_t own_handlers = {.message = on_message, .closed = on_closed};
    connection_t *connection =
        xmemdup(&(connection_t){link, handlers, context}, sizeof *connection);
    link_listen(link, MAX_FRAME_BYTES, &own_handlers, connection);
    return connection;
}

void connection_destroy(connection_t *connection)
{
    link_destroy(connection->link);
    free(connection);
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
    connection_send(connection, &(message_t){MSG_NOTICE, .text = line});
    free(line);
}

void connection_finish(connection_t *connection, int status, const char *output)
{
    connection_send(connection,
                    &(message_t){MSG_FINISHED, .finished = {status, span_of_text(output)}});
}

void connection_flush(connection_t *connection)
{
    link_flush(connection->link);
}
