/* Answers the commands of PMI-1 clients. */
#include "orte/pmi/pmi1.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "opal/util/loop.h"
#include "opal/util/text.h"
#include "orte/pmi/pmi1_keys.h"
#include "orte/pmi/pmi1_spawn.h"
#include "orte/pmi/pmi1_wire.h"
#include "orte/pmi/topology_file.h"

typedef struct space space_t;

typedef struct {
    space_t *space;
    proc_t proc;
    int fd;
    watch_t *readable;
    char *input;
    size_t input_size;
    bool in_barrier;
    pmi1_spawn_t spawn;
    uint32_t spawn_size; /* that it asked for */
    UT_hash_handle hh;
} client_t;

/* One job's keys and clients. */
struct space {
    const pmi_host_t *host;
    const char *tmpdir;
    const job_t *job;
    uint32_t id;
    client_t *clients;
    pmi1_keys_t *keys; /* NULL until a client needs them */
    uint32_t in_barrier;
    port_t *port; /* for clients that dial, or NULL */
    unsigned port_number;
    UT_hash_handle hh;
};

struct pmi1 {
    const pmi_host_t *host;
    const char *tmpdir;
    space_t *spaces;
};

/* A client waits for each answer, so there is always room for it in the socket. */
PRINTF_LIKE(2) static void answer(client_t *client, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *line = xvasprintf(format, arguments);
    va_end(arguments);
    size_t length = strlen(line);
    line[length] = '\n';
    if (client->fd >= 0)
        send(client->fd, line, length + 1, MSG_NOSIGNAL);
    free(line);
}

static const char *field(const strv_t *fields, const char *name)
{
    const char *value = env_get(fields, name);
    return value ? value : "";
}

static pmi1_keys_t *keys_of(space_t *space)
{
    if (!space->keys)
        space->keys = pmi1_keys_create(space->job, space->host->fleet->size);
    return space->keys;
}

static void do_init(client_t *client, const strv_t *fields)
{
    const pmi_host_t *host = client->space->host;

    host_notify(host, client->proc, (rank_event_t){.kind = EVENT_JOINED_BY_PMI1});
    answer(client, "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=%d",
           same_text(field(fields, "pmi_version"), "1") ? 0 : -1);
    host_notify(host, client->proc, (rank_event_t){.kind = EVENT_APPROACHING});
}

static void do_initack(client_t *client, const strv_t *fields)
{
    answer(client, "cmd=initack\ncmd=set size=%u\ncmd=set rank=%u\ncmd=set debug=0",
           client->space->job->map.size, client->proc.rank);
}

static void do_get_maxes(client_t *client, const strv_t *fields)
{
    answer(client, "cmd=maxes kvsname_max=256 keylen_max=64 vallen_max=%d rc=0",
           PMI1_LONGEST_VALUE);
}

static void do_get_appnum(client_t *client, const strv_t *fields)
{
    answer(client, "cmd=appnum appnum=%u rc=0", client->space->job->map.program[client->proc.rank]);
}

static void do_get_my_kvsname(client_t *client, const strv_t *fields)
{
    answer(client, "cmd=my_kvsname kvsname=kvs_%s_%u rc=0", client->space->host->fleet->id.text,
           client->proc.job);
}

static void do_get_universe_size(client_t *client, const strv_t *fields)
{
    const job_t *job = client->space->job;
    answer(client, "cmd=universe_size size=%d rc=0",
           job->options.pmi.hides_universe ? -1 : (int) job->universe_size);
}

static void do_put(client_t *client, const strv_t *fields)
{
    pmi1_keys_put(keys_of(client->space), field(fields, "key"), field(fields, "value"));
    answer(client, "cmd=put_result rc=0 msg=success");
}

/* Whether the rank has inherited the variable from this daemon or from mpirun, or was given it. */
static bool has_variable(const client_t *client, const char *name)
{
    const job_t *job = client->space->job;
    return getenv(name) || env_get(&job->forwarded, name) ||
           env_get(&job->programs[job->map.program[client->proc.rank]].env, name);
}

static const char *offer_topology(const client_t *client)
{
    const space_t *space = client->space;
    bool has_own_topology =
        has_variable(client, "HWLOC_XMLFILE") || has_variable(client, "HWLOC_SYNTHETIC");
    const char *path = space->job->options.params.odls_shortcuts && !has_own_topology
                           ? topology_file_get(space->tmpdir)
                           : NULL;
    return path && strlen(path) < PMI1_LONGEST_VALUE && !strpbrk(path, " =\t\n\\") ? path : NULL;
}

static void do_get(client_t *client, const strv_t *fields)
{
    const char *key = field(fields, "key");
    bool wants_topology = same_text(key, "PMI_hwloc_xmlfile");
    /* Only MPICH 4.1 and later ask for that, and they may exit before they have said finalize. */
    if (wants_topology)
        host_notify(client->space->host, client->proc,
                    (rank_event_t){.kind = EVENT_DEFERS_FINALIZE});
    const char *value =
        wants_topology ? offer_topology(client) : pmi1_keys_get(keys_of(client->space), key);
    if (value)
        answer(client, "cmd=get_result rc=0 msg=success value=%s", value);
    else
        answer(client, "cmd=get_result rc=-1 msg=key_not_found value=unknown");
}

static void on_barrier_done(void *context, const reply_t *reply)
{
    space_t *space = context;
    if (reply->status != REPLY_OK)
        return; /* the job is being ended */
    if (!pmi1_keys_take_result(space->keys, reply->data)) {
        problem_t problem;
        problem_set(&problem, STATUS_RUNTIME, "the data of a PMI-1 barrier arrived damaged");
        host_fail_job(space->host, space->id, &problem);
        return;
    }
    for (client_t *client = space->clients; client; client = client->hh.next) {
        client->in_barrier = false;
        answer(client, "cmd=barrier_out rc=0");
    }
}

static void do_barrier_in(client_t *client, const strv_t *fields)
{
    space_t *space = client->space;
    space->in_barrier += !client->in_barrier;
    client->in_barrier = true;
    if (space->in_barrier < roster_count(&space->job->roster, space->host->self))
        return;
    space->in_barrier = 0;
    bytes_t *fresh = pmi1_keys_contribute(keys_of(space));
    space->host->request(space->host->context,
                         &(message_t){.type = MSG_FENCE,
                                      .fence = {.purpose = "PMI-1 barrier",
                                                .procs = &(proc_t){space->id, RANK_ALL},
                                                .proc_count = 1,
                                                .contribution = span_of(fresh)}},
                         (replier_t){on_barrier_done, space});
    bytes_unref(fresh);
}

static void do_finalize(client_t *client, const strv_t *fields)
{
    host_notify(client->space->host, client->proc, (rank_event_t){.kind = EVENT_FINALIZED});
    answer(client, "cmd=finalize_ack rc=0");
}

static void do_abort(client_t *client, const strv_t *fields)
{
    int64_t code = 1;
    parse_integer(field(fields, "exitcode"), INT32_MIN, INT32_MAX, &code);
    host_notify(client->space->host, client->proc,
                (rank_event_t){.kind = EVENT_ABORTED, .code = (int) code});
}

static void ask_head(client_t *client, message_t request, reply_fn *callback)
{
    const pmi_host_t *host = client->space->host;
    request.job = client->proc.job;
    host->request(host->context, &request, (replier_t){callback, client});
}

/* A port is published with its final NUL. */
static void ask_about_name(client_t *client, message_type_t type, const strv_t *fields,
                           reply_fn *callback)
{
    const char *port = field(fields, "port");
    name_t name = {
        .key = field(fields, "service"),
        .value = {.owner = NULL, .data = (const uint8_t *) port, .size = strlen(port) + 1}};
    ask_head(
        client,
        (message_t){.type = type, .names = {.rank = client->proc.rank, .items = &name, .count = 1}},
        callback);
}

static const char *outcome(bool succeeded)
{
    return succeeded ? "info=ok rc=0 msg=success" : "info=failed rc=1 msg=failed";
}

static void on_published(void *client, const reply_t *reply)
{
    answer(client, "cmd=publish_result %s", outcome(reply->status == REPLY_OK));
}

static void do_publish_name(client_t *client, const strv_t *fields)
{
    ask_about_name(client, MSG_PUBLISH, fields, on_published);
}

static void on_unpublished(void *client, const reply_t *reply)
{
    answer(client, "cmd=unpublish_result %s", outcome(reply->status == REPLY_OK));
}

static void do_unpublish_name(client_t *client, const strv_t *fields)
{
    ask_about_name(client, MSG_UNPUBLISH, fields, on_unpublished);
}

/* What a PMIx client has published is no text. */
static void on_looked_up(void *client, const reply_t *reply)
{
    span_t port = reply->name_count > 0 ? reply->names[0].value : (span_t){0};
    if (port.size > 0 && memchr(port.data, '\0', port.size) == port.data + port.size - 1)
        answer(client, "cmd=lookup_result port=%s %s", (const char *) port.data, outcome(true));
    else
        answer(client, "cmd=lookup_result %s", outcome(false));
}

static void do_lookup_name(client_t *client, const strv_t *fields)
{
    ask_about_name(client, MSG_LOOKUP, fields, on_looked_up);
}

/* Each rank that a soft spawn has gone without has an error code, as far as the line has room. */
static void on_spawned(void *context, const reply_t *reply)
{
    client_t *client = context;
    bool lists_codes = reply->status == REPLY_OK && reply->spawned_size < client->spawn_size &&
                       client->spawn_size < PMI1_LONGEST_VALUE / 3;
    draft_t draft;
    FILE *out = draft_open(&draft);
    for (uint32_t i = 0; lists_codes && i < client->spawn_size; i++)
        fprintf(out, "%s%d", i ? "," : " errcodes=", i >= reply->spawned_size);
    answer(client, "cmd=spawn_result rc=%d%s", reply->status == REPLY_OK ? 0 : -1,
           draft_close(&draft));
    free(draft.text);
}

static void on_spawn_parsed(void *context, const job_spec_t *spec, const char *refusal)
{
    client_t *client = context;
    if (refusal) {
        host_warn(client->space->host, client->proc,
                  xasprintf("rank %u cannot spawn: %s", client->proc.rank, refusal));
        on_spawned(client, &(reply_t){.status = REPLY_FAILED});
        return;
    }
    client->spawn_size = 0;
    for (size_t i = 0; i < spec->segment_count; i++)
        client->spawn_size += spec->segments[i].count;
    ask_head(client,
             (message_t){.type = MSG_SPAWN, .spawn = {.rank = client->proc.rank, .spec = *spec}},
             on_spawned);
}

/* A command comes for each program, and only the last is answered. */
static void do_spawn(client_t *client, const strv_t *fields)
{
    const job_t *job = client->space->job;
    pmi1_spawn_add(&client->spawn, fields);
    if (same_text(field(fields, "spawnssofar"), field(fields, "totspawns")))
        pmi1_spawn_parse(&client->spawn, client->space->host->loop,
                         job->programs[job->map.program[client->proc.rank]].wdir, on_spawn_parsed,
                         client);
}

static void break_off(client_t *client, const char *what)
{
    const pmi_host_t *host = client->space->host;
    problem_t problem;
    problem_set(&problem, STATUS_RUNTIME,
                "rank %u sent \"%.60s\" on PMI_FD, which is no PMI-1 command", client->proc.rank,
                what);
    host_fail_job(host, client->proc.job, &problem);
}

static void execute(client_t *client, const strv_t *fields)
{
    static const struct {
        const char *name;
        void (*run)(client_t *client, const strv_t *fields);
    } commands[] = {
        {"initack", do_initack},
        {"init", do_init},
        {"get_maxes", do_get_maxes},
        {"get_appnum", do_get_appnum},
        {"get_my_kvsname", do_get_my_kvsname},
        {"get_universe_size", do_get_universe_size},
        {"put", do_put},
        {"get", do_get},
        {"barrier_in", do_barrier_in},
        {"finalize", do_finalize},
        {"abort", do_abort},
        {"publish_name", do_publish_name},
        {"unpublish_name", do_unpublish_name},
        {"lookup_name", do_lookup_name},
        {"spawn", do_spawn},
    };
    const char *name = field(fields, env_get(fields, "mcmd") ? "mcmd" : "cmd");
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (same_text(name, commands[i].name)) {
            commands[i].run(client, fields);
            return;
        }
    }
    if (fields->count > 0)
        break_off(client, fields->items[0]);
}

static void hang_up(client_t *client)
{
    watch_destroy(client->readable);
    client->readable = NULL;
    fd_close(&client->fd);
}

static void on_readable(void *context)
{
    client_t *client = context;
    char data[4096];
    ssize_t got = read(client->fd, data, sizeof data);
    if (got < 0 && errno == EAGAIN)
        return;
    if (got <= 0 || client->input_size > PMI1_LONGEST_COMMAND) {
        hang_up(client);
        return;
    }
    client->input = xrealloc(client->input, client->input_size + (size_t) got);
    memcpy(client->input + client->input_size, data, (size_t) got);
    client->input_size += (size_t) got;
    strv_t fields;
    for (size_t length; (length = pmi1_parse(client->input, client->input_size, &fields));
         strv_clear(&fields)) {
        memmove(client->input, client->input + length, client->input_size -= length);
        execute(client, &fields);
    }
}

pmi1_t *pmi1_create(const pmi_host_t *host, const char *tmpdir)
{
    pmi1_t *server = NEW(pmi1_t);
    *server = (pmi1_t){.host = host, .tmpdir = tmpdir};
    return server;
}

static space_t *find_space(const pmi1_t *server, uint32_t id)
{
    space_t *space;
    HASH_FIND(hh, server->spaces, &id, sizeof id, space);
    return space;
}

static client_t *find_client(const space_t *space, proc_t proc)
{
    client_t *client = NULL;
    if (space)
        HASH_FIND(hh, space->clients, &proc, sizeof proc, client);
    return client;
}

/* A script may run one program after another, and each dials anew. */
static void take_socket(client_t *client, int fd)
{
    if (client->fd >= 0)
        on_readable(client);
    hang_up(client);
    fd_set_nonblocking(fd);
    client->fd = fd;
    client->input_size = 0;
    client->readable = watch_fd(client->space->host->loop, fd, EV_READ, on_readable, client);
}

static handshake_state_t inspect_dialled(void *space, span_t start, size_t *needed)
{
    return pmi1_inspect(start, needed, &(uint32_t){0});
}

static void admit_dialled(void *context, int fd, span_t start)
{
    const space_t *space = context;
    proc_t proc = {.job = space->id};
    pmi1_inspect(start, &(size_t){0}, &proc.rank);
    client_t *client = find_client(space, proc);
    if (client)
        take_socket(client, fd);
    else
        close(fd);
}

static space_t *open_space(pmi1_t *server, const job_t *job)
{
    static const port_handlers_t handlers = {inspect_dialled, admit_dialled};
    space_t *space = NEW(space_t);
    *space = (space_t){.host = server->host, .tmpdir = server->tmpdir, .job = job, .id = job->id};
    HASH_ADD(hh, server->spaces, id, sizeof space->id, space);
    port_socket_t socket = job->options.pmi.by_port ? port_listen() : (port_socket_t){-1, 0};
    space->port_number = socket.port;
    if (socket.fd >= 0)
        space->port = port_open(server->host->loop, socket.fd, &handlers, space);
    return space;
}

bool pmi1_prepare_rank(pmi1_t *server, const job_t *job, uint32_t rank, strv_t *env, int *fd)
{
    space_t *space = find_space(server, job->id);
    space = space ? space : open_space(server, job);
    client_t *client = NEW(client_t);
    *client = (client_t){.space = space, .proc = {job->id, rank}, .fd = -1};
    HASH_ADD(hh, space->clients, proc, sizeof client->proc, client);
    env_setf(env, "PMI_RANK", "%u", rank);
    env_setf(env, "PMI_SIZE", "%u", job->map.size);
    if (job->parent.job)
        env_set(env, "PMI_SPAWNED", "1");
    env_default(env, "MPIR_CVAR_PMI_VERSION",
                "1"); /* MPICH 5 will not choose between this and PMIx */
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

void pmi1_disconnect(pmi1_t *server, proc_t proc)
{
    client_t *client = find_client(find_space(server, proc.job), proc);
    if (client && client->fd >= 0)
        on_readable(client);
    if (client)
        hang_up(client);
}

static void client_destroy(client_t *client)
{
    hang_up(client);
    pmi1_spawn_clear(&client->spawn);
    free(client->input);
    free(client);
}

void pmi1_forget_job(pmi1_t *server, uint32_t job)
{
    space_t *space = find_space(server, job);
    if (!space)
        return;
    HASH_DEL(server->spaces, space);
    port_close(space->port);
    HASH_DESTROY(space->clients, client_destroy);
    pmi1_keys_destroy(space->keys);
    free(space);
}
