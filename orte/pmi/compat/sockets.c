#include "orte/pmi/compat/sockets.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "orte/pmi/compat/imports.h"

static int queue[2] = {-1, -1};
static int stand_in = -1; /* for libpmix's listening socket; set before its threads start */

static int listen_on_queue(int fd, int backlog)
{
    if (stand_in >= 0)
        return listen(fd, backlog);
    if (pipe2(queue, O_CLOEXEC) != 0)
        return -1;
    stand_in = dup3(queue[0], fd, O_CLOEXEC);
    return stand_in >= 0 ? 0 : -1;
}

static int accept_from_queue(int fd, struct sockaddr *address, socklen_t *length)
{
    int client;
    if (fd != stand_in)
        return accept(fd, address, length);
    if (read(fd, &client, sizeof client) != sizeof client)
        return -1;
    getpeername(client, address, length);
    return client;
}

/* libpmix reads a header and then a body, which starts with a count and the command. A fence is
 * answered, so its ACK can ride on the answer. A wrong guess here only costs time. */
static bool may_go_unanswered(const uint8_t *data, size_t size)
{
    enum { HEADER_BYTES = 16, COMMAND_AT = 1, FENCE_COMMAND = 3 };
    return size != HEADER_BYTES && (size <= COMMAND_AT || data[COMMAND_AT] != FENCE_COMMAND);
}

static ssize_t read_and_acknowledge(int fd, void *data, size_t size)
{
    ssize_t got = read(fd, data, size);
    if (got > 0 && may_go_unanswered(data, (size_t) got))
        setsockopt(fd, IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int));
    return got;
}

static ssize_t send_ignoring_death(int fd, const void *data, size_t size, int flags)
{
    ssize_t sent = send(fd, data, size, flags);
    return sent < 0 && (errno == EPIPE || errno == ECONNRESET) ? (ssize_t) size : sent;
}

bool sockets_intercept(void)
{
    if (!imports_redirect("accept", (import_t *) accept_from_queue) ||
        !imports_redirect("listen", (import_t *) listen_on_queue))
        return false;
    imports_redirect("read", (import_t *) read_and_acknowledge);
    imports_redirect("send", (import_t *) send_ignoring_death);
    return true;
}

bool sockets_are_intercepted(void)
{
    return stand_in >= 0;
}

void sockets_pass(int fd)
{
    if (write(queue[1], &fd, sizeof fd) != sizeof fd)
        close(fd);
}
