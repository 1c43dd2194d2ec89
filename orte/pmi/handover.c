/* The only file that stands in for other libraries' functions. libpmix then calls these:
 *
 * listen   While libpmix starts, its listening socket is swapped for a pipe. Its own port, which
 *          would let anyone in, thus never opens.
 * accept   On that pipe, it reads the number of a socket that has passed our gate.
 * read     On such a socket, it asks for an immediate ACK. Clients send small unanswered messages
 *          with Nagle's algorithm on, so a delayed ACK would cost 40 ms in every MPI_Finalize.
 * send     On such a socket, it hides that the client has died. libpmix 4.2 corrupts its tables if
 *          its reply to a handshake fails, but copes when the next read does.
 * event_base_loop
 *          Once libpmix has started, its thread stops here, between two rounds, and our loop takes
 *          over its events. That spares every fence two switches of thread on each host.
 *
 * In every other case they do what the originals do. A libpmix that opens its port in some other
 * way keeps it, and the clients' bytes are relayed there. One with a private libevent keeps its
 * thread.
 */
#undef _FORTIFY_SOURCE /* it would define read */

#include "orte/pmi/handover.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "opal/util/loop.h"

enum { MOST_DESCRIPTORS = 1 << 16 };

static _Thread_local bool is_starting;
static int queue[2] = {-1, -1};
static atomic_int stand_in = -1;
static atomic_bool wants_events;
static atomic_uint gate_port;
/* A number that is used again costs a needless setsockopt, and nothing worse. */
static atomic_bool was_client[MOST_DESCRIPTORS];

int listen(int fd, int backlog)
{
    if (!is_starting || stand_in >= 0 || pipe2(queue, O_CLOEXEC) != 0)
        return (int) syscall(SYS_listen, fd, backlog);
    stand_in = dup3(queue[0], fd, O_CLOEXEC);
    return stand_in >= 0 ? 0 : -1;
}

int accept(int fd, __SOCKADDR_ARG address, socklen_t *restrict length)
{
    int client;
    if (fd != stand_in)
        return accept4(fd, address, length, 0);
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

ssize_t read(int fd, void *data, size_t size)
{
    ssize_t got = syscall(SYS_read, fd, data, size);
    if (got > 0 && fd < MOST_DESCRIPTORS && was_client[fd] && may_go_unanswered(data, (size_t) got))
        was_client[fd] = setsockopt(fd, IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int)) == 0;
    return got;
}

/* 0 for what is no IPv4 socket on loopback. */
static unsigned loopback_port(int fd)
{
    struct sockaddr_in own = {0};
    getsockname(fd, (struct sockaddr *) &own, &(socklen_t){sizeof own});
    return own.sin_family == AF_INET && own.sin_addr.s_addr == htonl(INADDR_LOOPBACK) ? own.sin_port
                                                                                      : 0;
}

ssize_t send(int fd, const void *data, size_t size, int flags)
{
    ssize_t sent = sendto(fd, data, size, flags, NULL, 0);
    bool has_died = sent < 0 && (errno == EPIPE || errno == ECONNRESET);
    return has_died && gate_port && loopback_port(fd) == gate_port ? (ssize_t) size : sent;
}

static void adopt_events(void *base)
{
    loop_move_to(base);
}

int event_base_loop(struct event_base *base, int flags)
{
    static int (*_Atomic original)(struct event_base *, int);
    if (!loop_is_this_thread() && loop_can_move_to(base) && atomic_exchange(&wants_events, false)) {
        loop_post(adopt_events, base);
        for (;;)
            pause(); /* pthread_exit would load an unwinder */
    }
    if (!original)
        original = dlsym(RTLD_NEXT, "event_base_loop");
    return original(base, flags);
}

void handover_begin(void)
{
    is_starting = true;
}

bool handover_end(void)
{
    is_starting = false;
    wants_events = stand_in >= 0;
    return stand_in >= 0;
}

void handover_pass(int fd)
{
    if (!gate_port)
        gate_port = loopback_port(fd);
    if (fd < MOST_DESCRIPTORS)
        was_client[fd] = true;
    if (write(queue[1], &fd, sizeof fd) != sizeof fd)
        close(fd);
}
