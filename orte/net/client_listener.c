#include "orte/net/client_listener.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "opal/sys/children.h"
#include "opal/util/bounds.h"
#include "orte/net/acceptor.h"
#include "orte/net/stream.h"

/* A job is turned away rather than take these, which are for the jobs that are running, and for
 * commands such as `rollcall ps`. */
enum { RESERVED_FDS = 48 };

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

static bool ignore_frame(void *link, frame_t frame)
{
    return true;
}

static void on_client_gone(void *link, const char *why)
{
    link_destroy(link);
}

/* The link stays open until the client has read why, or its own writing would fail first. */
static void turn_away(loop_t *loop, int fd)
{
    static const link_handlers_t handlers = {.frame = ignore_frame, .closed = on_client_gone};
    char *why = xasprintf("the daemon on the launch host can take no more for now: %s",
                          child_error_text(EMFILE));
    recv(fd, &(char){0}, 1, 0); /* which drops the descriptors */
    link_t *link = stream_link(loop, fd);
    link_send(link, &(message_t){.type = MSG_NOTICE, .text = why});
    link_send(link, &(message_t){.type = MSG_FINISHED, .finished.status = STATUS_RUNTIME});
    link_listen(link, MAX_FRAME_BYTES, &handlers, link);
    free(why);
}

static void on_first_byte(void *context)
{
    connection_t *connection = context;
    const client_listener_t *listener = connection->listener;
    int fd = connection->fd, fds[RENDEZVOUS_FDS];
    watch_destroy(connection->readable);
    free(connection);
    if (!fds_are_free(RENDEZVOUS_FDS + (rendezvous_brings_job(fd) ? RESERVED_FDS : 0)))
        turn_away(listener->loop, fd);
    else if (rendezvous_receive_stdio(fd, fds))
        listener->admitted(listener->context, stream_link(listener->loop, fd), fds);
    else
        close(fd);
}

static void on_accepted(void *context, int fd)
{
    client_listener_t *listener = context;
    if (!rendezvous_may_admit(fd)) {
        close(fd);
        return;
    }
    connection_t *connection = NEW(connection_t);
    *connection = (connection_t){
        .listener = listener,
        .fd = fd,
        .readable = watch_fd(listener->loop, fd, EV_READ, on_first_byte, connection)};
}

client_listener_t *client_listener_create(loop_t *loop, const char *label, const token_t *launch,
                                          client_fn *admitted, void *context)
{
    client_listener_t *listener = NEW(client_listener_t);
    int fd = rendezvous_listen(label, launch);
    *listener = (client_listener_t){
        .loop = loop,
        .acceptor = fd >= 0 ? acceptor_create(loop, fd, on_accepted, listener) : NULL,
        .admitted = admitted,
        .context = context};
    return listener;
}

void client_listener_close(client_listener_t *listener)
{
    acceptor_destroy(listener->acceptor);
    listener->acceptor = NULL;
}
