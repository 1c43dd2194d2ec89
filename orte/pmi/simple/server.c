/* Connects each rank, and hands its commands to pmi1.c or pmi2.c. */
#include "orte/pmi/simple/server.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "orte/pmi/simple/barriers.h"
#include "orte/pmi/simple/node_attributes.h"
#include "orte/pmi/simple/pmi1.h"
#include "orte/pmi/simple/pmi1_wire.h"
#include "orte/pmi/simple/pmi2.h"
#include "orte/pmi/simple/pmi2_wire.h"
#include "orte/pmi/simple/spawn.h"

struct simple_server {
    const pmi_host_t *host;
    const char *tmpdir;
    space_t *spaces;
};

simple_server_t *simple_create(const pmi_host_t *host, const char *tmpdir)
{
    simple_server_t *server = NEW(simple_server_t);
    *server = (simple_server_t){.host = host, .tmpdir = tmpdir};
    return server;
}

static void hang_up(client_t *client)
{
    watch_destroy(client->readable);
    client->readable = NULL;
    client->input_size = 0;
    fd_close(&client->fd);
}

/* The socket stays open, or the rank might fail for the lack of it, and be blamed for that. */
static void reject_input(client_t *client, const char *why)
{
    client_fail_job(client, "sent \"%.*s\" on PMI_FD, which %s", (int) MIN(client->input_size, 60),
                    client->input, why);
    client->input_size = 0;
    watch_enable(client->readable, false);
}

/* False if the input holds no whole command. */
static bool execute_next(client_t *client)
{
    strv_t command;
    bool is_pmi2 = pmi2_starts_with(client->input[0]);
    size_t length =
        (is_pmi2 ? pmi2_parse : pmi1_parse)(client->input, client->input_size, &command);
    if (length == PMI2_MALFORMED)
        reject_input(client, "is no PMI-2 command");
    else if (length == 0 && client->input_size > PMI1_LONGEST_COMMAND)
        reject_input(client, "begins a command of more than 1 MB");
    if (length == 0 || length == PMI2_MALFORMED)
        return false;
    memmove(client->input, client->input + length, client->input_size -= length);
    (is_pmi2 ? pmi2_execute : pmi1_execute)(client, &command);
    strv_clear(&command);
    return true;
}

static void on_readable(void *context)
{
    client_t *client = context;
    char data[4096];
    ssize_t got = read(client->fd, data, sizeof data);
    if (got < 0 && errno == EAGAIN)
        return;
    if (got <= 0) {
        hang_up(client);
        return;
    }
    client->input = xrealloc(client->input, client->input_size + (size_t) got);
    memcpy(client->input + client->input_size, data, (size_t) got);
    client->input_size += (size_t) got;
    while (client->input_size > 0 && execute_next(client))
        continue;
}

static void disconnect(client_t *client)
{
    if (client->fd >= 0)
        on_readable(client);
    hang_up(client);
}

/* A script may run one program after another, and each dials anew. */
static void take_socket(client_t *client, int fd)
{
    disconnect(client);
    spawn_abandon(client);
    fd_set_nonblocking(fd);
    client->fd = fd;
    client->connection++;
    client->readable = watch_fd(client->space->host->loop, fd, EV_READ, on_readable, client);
}

static bool is_pmi2_init(span_t start)
{
    return start.size == strlen(PMI2_INIT) && memcmp(start.data, PMI2_INIT, start.size) == 0;
}

static handshake_state_t identify_dialler(span_t start, size_t *needed, uint32_t *rank)
{
    return pmi2_starts_with((char) start.data[0]) ? pmi2_inspect(start, needed, rank)
                                                  : pmi1_inspect(start, needed, rank);
}

static handshake_state_t inspect_dialled(void *space, span_t start, size_t *needed)
{
    return is_pmi2_init(start) ? HANDSHAKE_WHOLE : identify_dialler(start, needed, &(uint32_t){0});
}

/* The socket goes back to the port until the client has named its rank. */
static void greet_pmi2_dialler(const space_t *space, int fd)
{
    char init[sizeof PMI2_INIT - 1];
    if (read(fd, init, sizeof init) > 0 &&
        send(fd, PMI2_INIT_ANSWER, strlen(PMI2_INIT_ANSWER), MSG_NOSIGNAL) > 0)
        port_inspect(space->port, fd);
    else
        close(fd);
}

static void admit_dialled(void *context, int fd, span_t start)
{
    const space_t *space = context;
    if (is_pmi2_init(start)) {
        greet_pmi2_dialler(space, fd);
        return;
    }
    uint32_t rank = RANK_NONE;
    identify_dialler(start, &(size_t){0}, &rank);
    client_t *client = space_find_client(space, rank);
    if (client)
        take_socket(client, fd);
    else
        close(fd);
}

static space_t *find_space(const simple_server_t *server, uint32_t id)
{
    space_t *space;
    HASH_FIND(hh, server->spaces, &id, sizeof id, space);
    return space;
}

static space_t *open_space(simple_server_t *server, const job_t *job)
{
    static const port_handlers_t handlers = {.inspect = inspect_dialled, .admitted = admit_dialled};
    space_t *space = NEW(space_t);
    *space = (space_t){.host = server->host, .tmpdir = server->tmpdir, .job = job, .id = job->id};
    HASH_ADD(hh, server->spaces, id, sizeof space->id, space);
    port_socket_t socket = job->options.pmi.by_port ? port_listen() : (port_socket_t){.fd = -1};
    space->port_number = socket.port;
    if (socket.fd >= 0)
        space->port = port_open(server->host->loop, socket.fd, &handlers, space);
    return space;
}

bool simple_prepare_rank(simple_server_t *server, const job_t *job, uint32_t rank, bool is_mpich,
                         strv_t *env, int *fd)
{
    space_t *space = find_space(server, job->id);
    space = space ? space : open_space(server, job);
    client_t *client = NEW(client_t);
    *client = (client_t){
        .space = space, .proc = {.job = job->id, .rank = rank}, .is_mpich = is_mpich, .fd = -1};
    HASH_ADD(hh, space->clients, proc.rank, sizeof rank, client);
    env_setf(env, "PMI_RANK", "%u", rank);
    env_setf(env, "PMI_SIZE", "%u", job->map.size);
    if (job->parent.job)
        env_set(env, "PMI_SPAWNED", "1");
    /* MPICH 5 will not choose between this and PMIx. */
    env_default(env, "MPIR_CVAR_PMI_VERSION", "1");
    if (job->options.pmi.by_port) {
        env_setf(env, "PMI_PORT", "127.0.0.1:%u", space->port_number);
        env_setf(env, "PMI_ID", "%u", rank);
        return true;
    }
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    take_socket(client, ends[0]);
    env_setf(env, "PMI_FD", "%d", PMI1_FD);
    *fd = ends[1];
    return true;
}

void simple_rank_exited(simple_server_t *server, proc_t proc)
{
    const space_t *space = find_space(server, proc.job);
    client_t *client = space ? space_find_client(space, proc.rank) : NULL;
    if (!client)
        return;
    disconnect(client);
    client->has_exited = true;
}

void simple_describe_waits(const simple_server_t *server, roll_answer_t *roll)
{
    for (const space_t *space = server->spaces; space; space = space->hh.next) {
        barriers_describe(space, roll);
        node_attributes_describe(space, roll);
    }
}

static void client_destroy(client_t *client)
{
    hang_up(client);
    spawn_abandon(client);
    free(client->input);
    free(client);
}

void simple_forget_job(simple_server_t *server, uint32_t job)
{
    space_t *space = find_space(server, job);
    if (!space)
        return;
    HASH_DEL(server->spaces, space);
    port_close(space->port);
    barriers_destroy(space);
    node_attributes_destroy(space);
    HASH_DESTROY(space->clients, client_destroy);
    keys_destroy(space->keys);
    free(space);
}
