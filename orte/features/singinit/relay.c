/* rollcall-singleton PORT PID MPIEXEC-PID
 *
 * The rank that stands in for a singleton. It connects to the singleton's port, and then copies
 * PMI-1 both ways between that socket and its own PMI_FD. It exits when the singleton has ended. */
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "opal/sys/files.h"
#include "opal/util/idset.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/libraries/segments.h"
#include "orte/pmi/simple/server.h"

/* A process that the singleton has forked may keep the socket open after the singleton's end. */
enum { CHECK_MILLISECONDS = 1000 };

/* A dying process loses its program before its sockets are closed, and is a zombie only after. */
static bool is_alive(uint32_t pid)
{
    char first;
    return readlink(phrase_of("/proc/%u/exe", pid).text, &first, 1) > 0;
}

static int dial(uint32_t port)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t) port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *) &address, sizeof address) != 0)
        return -1;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return fd;
}

static bool send_text(int fd, const char *text)
{
    return write_fully(fd, text, strlen(text));
}

/* Reads no byte beyond the line that comes back. */
static bool ask(int fd, const char *question, phrase_t *line)
{
    *line = (phrase_t){0};
    if (!send_text(fd, question))
        return false;
    for (size_t i = 0; i + 1 < sizeof line->text && read(fd, &line->text[i], 1) == 1; i++)
        if (line->text[i] == '\n')
            return true;
    return false;
}

/* The singleton keeps its own stdin and output. */
static bool shake_hands(int singleton)
{
    phrase_t ours, theirs;
    if (!ask(PMI1_FD, "cmd=get_my_kvsname\n", &ours) ||
        !ask(singleton, "cmd=singinit authtype=none\n", &theirs) ||
        !after_prefix(theirs.text, "cmd=singinit "))
        return false;
    const char *name = strstr(ours.text, "kvsname=");
    return name && send_text(singleton, phrase_of("cmd=singinit_info versionok=yes stdio=no %.*s\n",
                                                  (int) strcspn(name, " \n"), name)
                                            .text);
}

/* The answer to finalize is the only one that matters here. The daemon writes it in one piece. */
static bool copy_some(int from, int to, bool *has_finalized)
{
    static const char acknowledgement[] = "cmd=finalize_ack";
    char data[4096];
    ssize_t got = read(from, data, sizeof data);
    if (got > 0 && memmem(data, (size_t) got, acknowledgement, strlen(acknowledgement)))
        *has_finalized = true;
    return got > 0 && write_fully(to, data, (size_t) got);
}

/* Signals that are passed on to the ranks are meant for the program, and must not end the relay. */
static int open_termination(void)
{
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    return signalfd(-1, &signals, 0);
}

typedef enum { SINGLETON_FINALIZED, SINGLETON_FAILED, JOB_ENDING } relay_end_t;

static relay_end_t relay(int singleton, uint32_t pid)
{
    enum { SINGLETON, DAEMON, TERMINATION };
    struct pollfd sources[] = {[SINGLETON] = {.fd = singleton, .events = POLLIN},
                               [DAEMON] = {.fd = PMI1_FD, .events = POLLIN},
                               [TERMINATION] = {.fd = open_termination(), .events = POLLIN}};
    bool has_finalized = false;
    while (poll(sources, COUNT_OF(sources), CHECK_MILLISECONDS) != 0 || is_alive(pid)) {
        if (sources[TERMINATION].revents)
            return JOB_ENDING;
        if ((sources[SINGLETON].revents && !copy_some(singleton, PMI1_FD, &has_finalized)) ||
            (sources[DAEMON].revents && !copy_some(PMI1_FD, singleton, &has_finalized)))
            break;
    }
    return has_finalized ? SINGLETON_FINALIZED : SINGLETON_FAILED;
}

int main(int argc, char **argv)
{
    uint32_t port, pid, mpiexec;
    log_set_program("rollcall-singleton");
    if (argc != 4 || !parse_count(argv[1], 1, UINT16_MAX, &port) ||
        !parse_count(argv[2], 1, INT32_MAX, &pid) ||
        !parse_count(argv[3], 1, INT32_MAX, &mpiexec)) {
        log_notice("mpiexec runs this for an MPICH program; it is not to be run by hand");
        return STATUS_REFUSED;
    }
    int singleton = dial(port);
    if (singleton < 0) {
        log_notice("cannot reach process %u on port %u: %s", pid, port, strerror(errno));
        return STATUS_RUNTIME;
    }
    /* If the singleton has ended, somebody else may have taken its port. */
    if (!is_alive(pid) || !shake_hands(singleton)) {
        log_notice("process %u does not answer as an MPICH singleton does; start it with mpirun",
                   pid);
        return STATUS_RUNTIME;
    }
    /* Once the singleton has died, nothing shows which shared memory was its own. */
    strv_t segments = {0};
    segments_note((pid_t) pid, &segments);
    relay_end_t end = relay(singleton, pid);
    segments_remove(&segments);
    /* Ending the singleton is left to mpiexec, which first says why, unless that has been killed.
     */
    if (end == JOB_ENDING && !is_alive(mpiexec) && is_alive(pid))
        kill((pid_t) pid, SIGTERM);
    if (end != SINGLETON_FAILED)
        return 0;
    log_notice("process %u, which is the job's rank 0, has ended without calling MPI_Finalize",
               pid);
    return STATUS_UNFINISHED;
}
