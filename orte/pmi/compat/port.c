#include "orte/pmi/compat/port.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <unistd.h>

#include "opal/sys/children.h"
#include "opal/sys/files.h"
#include "opal/util/containers.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/net/acceptor.h"
#include "orte/net/network.h"

enum { MOST_WAITING = 4096 };

typedef struct connection {
    port_t *port;
    int fd;
    watch_t *readable;
    size_t needed;
    struct connection *prev, *next;
} connection_t;

struct port {
    loop_t *loop;
    struct sockaddr_in address;
    acceptor_t *acceptor;
    connection_t *connections; /* oldest first */
    size_t connection_count;
    const port_handlers_t *handlers;
    void *context;
};

/* -1 if the kernel cannot tell, as under gVisor. */
static int64_t ask_kernel_for_owner(const struct sockaddr_in *from, const struct sockaddr_in *to)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 query;
    } request = {{.nlmsg_len = sizeof request,
                  .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                  .nlmsg_flags = NLM_F_REQUEST},
                 {.sdiag_family = AF_INET,
                  .sdiag_protocol = IPPROTO_TCP,
                  .idiag_states = ~0U,
                  .id = {.idiag_sport = from->sin_port,
                         .idiag_dport = to->sin_port,
                         .idiag_src = {from->sin_addr.s_addr},
                         .idiag_dst = {to->sin_addr.s_addr},
                         .idiag_if = 0,
                         .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg found;
    } answer = {0};
    int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    bool answered = send(fd, &request, sizeof request, 0) > 0 &&
                    recv(fd, &answer, sizeof answer, MSG_DONTWAIT) == sizeof answer;
    fd_close(&fd);
    if (!answered || answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
        return -1;
    /* A socket that has been closed shows root as its owner, but has no inode. */
    return answer.found.idiag_inode ? answer.found.idiag_uid : UINT32_MAX;
}

static int64_t read_owner_from_proc(const struct sockaddr_in *from, const struct sockaddr_in *to)
{
    enum { UID_COLUMN = 6 };
    char *table = file_read("/proc/net/tcp", NULL);
    char *key = xasprintf("%08X:%04X %08X:%04X 01", from->sin_addr.s_addr, ntohs(from->sin_port),
                          to->sin_addr.s_addr, ntohs(to->sin_port));
    char *row = table ? strstr(table, key) : NULL;
    if (row)
        row[strcspn(row, "\n")] = '\0';
    strv_t columns = strv_split(row ? row : "", " ");
    int64_t uid = columns.count > UID_COLUMN ? strtoll(columns.items[UID_COLUMN], NULL, 10) : -1;
    strv_clear(&columns);
    free(key);
    free(table);
    return uid;
}

static bool is_own_user(const port_t *port, int fd)
{
    struct sockaddr_in peer = {0};
    if (getpeername(fd, (struct sockaddr *) &peer, &(socklen_t){sizeof peer}) != 0)
        return false;
    int64_t uid = ask_kernel_for_owner(&peer, &port->address);
    return (uid >= 0 ? uid : read_owner_from_proc(&peer, &port->address)) == geteuid();
}

/* Returns the socket. */
static int release(port_t *port, connection_t *connection)
{
    int fd = connection->fd;
    DL_DELETE(port->connections, connection);
    port->connection_count--;
    watch_destroy(connection->readable);
    free(connection);
    return fd;
}

static void wake_at(connection_t *connection, size_t bytes)
{
    if (connection->needed != bytes)
        setsockopt(connection->fd, SOL_SOCKET, SO_RCVLOWAT, &(int){(int) bytes}, sizeof(int));
    connection->needed = bytes;
}

static void on_readable(void *context)
{
    connection_t *connection = context;
    port_t *port = connection->port;
    uint8_t data[LONGEST_HANDSHAKE];
    ssize_t size = recv(connection->fd, data, sizeof data, MSG_PEEK);
    if (size < 0 && errno == EAGAIN)
        return;
    size_t needed;
    span_t start = {.data = data, .size = (size_t) size};
    bool hung_up = size < (ssize_t) connection->needed;
    switch (hung_up ? HANDSHAKE_FOREIGN : port->handlers->inspect(port->context, start, &needed)) {
    case HANDSHAKE_PARTIAL:
        wake_at(connection, needed);
        break;
    case HANDSHAKE_WHOLE:
        wake_at(connection, 1);
        port->handlers->admitted(port->context, release(connection->port, connection), start);
        break;
    case HANDSHAKE_FOREIGN:
        close(release(connection->port, connection));
        break;
    }
}

void port_inspect(port_t *port, int fd)
{
    if (port->connections && port->connection_count >= MIN(MOST_WAITING, children_file_limit() / 4))
        close(release(port, port->connections));
    socket_set_no_delay(fd);
    connection_t *connection = NEW(connection_t);
    *connection =
        (connection_t){.port = port,
                       .fd = fd,
                       .readable = watch_fd(port->loop, fd, EV_READ, on_readable, connection),
                       .needed = 1};
    DL_APPEND(port->connections, connection);
    port->connection_count++;
}

static void on_accepted(void *port, int fd)
{
    if (is_own_user(port, fd))
        port_inspect(port, fd);
    else
        close(fd);
}

static struct sockaddr_in address_of(int fd)
{
    struct sockaddr_in address = {0};
    getsockname(fd, (struct sockaddr *) &address, &(socklen_t){sizeof address});
    return address;
}

port_socket_t port_listen(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && bind(fd, (struct sockaddr *) &address, sizeof address) == 0 &&
        listen(fd, SOMAXCONN) == 0)
        return (port_socket_t){fd, ntohs(address_of(fd).sin_port)};
    log_notice("cannot listen on 127.0.0.1 (%s), so MPI programs may not start; bring the "
               "loopback interface up",
               strerror(errno));
    fd_close(&fd);
    return (port_socket_t){-1, 0};
}

port_t *port_open(loop_t *loop, int fd, const port_handlers_t *handlers, void *context)
{
    port_t *port = NEW(port_t);
    *port = (port_t){.loop = loop,
                     .address = address_of(fd),
                     .acceptor = acceptor_create(loop, fd, on_accepted, port),
                     .handlers = handlers,
                     .context = context};
    return port;
}

void port_close(port_t *port)
{
    if (!port)
        return;
    connection_t *connection, *next;
    DL_FOREACH_SAFE (port->connections, connection, next)
        close(release(connection->port, connection));
    acceptor_destroy(port->acceptor);
    free(port);
}
