#include "orte/net/client_listener.h"

#include <unistd.h>

#include "opal/util/loop.h"
#include "orte/net/acceptor.h"
#include "orte/net/stream.h"

struct client_listener {
    loop_t *loop;
    acceptor_t *acceptor;
    client_fn *admitted;
    void *context;
};

typedef struct {
    client_listener_t *listener;
    int fd;
    watch_t *readable;
} connection_t;

static void on_first_byte(void *context)
{
    connection_t *connection = context;
    watch_destroy(connection->readable);
    int fds[RENDEZVOUS_FDS];
    if (rendezvous_receive_stdio(connection->fd, fds))
        connection->listener->admitted(connection->listener->context,
                                       stream_link(connection->listener->loop, connection->fd),
                                       fds);
    else
        close(connection->fd);
    free(connection);
}

static void on_accepted(void *context, int fd)
{
    client_listener_t *listener = context;
    if (!rendezvous_may_admit(fd)) {
        close(fd);
        return;
    }
    connection_t *connection = NEW(connection_t);
    *connection = (connection_t){listener, fd,
                                 watch_fd(listener->loop, fd, EV_READ, on_first_byte, connection)};
}

client_listener_t *client_listener_create(loop_t *loop, const char *label, const token_t *launch,
                                          client_fn *admitted, void *context)
{
    client_listener_t *listener = NEW(client_listener_t);
    int fd = rendezvous_listen(label, launch);
    *listener = (client_listener_t){
        loop, fd >= 0 ? acceptor_create(loop, fd, on_accepted, listener) : NULL, admitted, context};
    return listener;
}

void client_listener_close(client_listener_t *listener)
{
    acceptor_destroy(listener->acceptor);
    listener->acceptor = NULL;
}
