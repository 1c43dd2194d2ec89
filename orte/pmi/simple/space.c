#include "orte/pmi/simple/space.h"

#include <sys/socket.h>

#include "opal/util/text.h"
#include "orte/pmi/simple/pmi1_wire.h"
#include "orte/pmi/topology_file.h"

client_t *space_find_client(const space_t *space, uint32_t rank)
{
    client_t *client;
    HASH_FIND(hh, space->clients, &rank, sizeof rank, client);
    return client;
}

keys_t *space_keys(space_t *space)
{
    if (!space->keys)
        space->keys = keys_create(space->job, space->host->fleet->size);
    return space->keys;
}

phrase_t space_name(const space_t *space, uint32_t job)
{
    return phrase_of(SPACE_NAME_PREFIX "%s_%u", space->host->fleet->id.text, job);
}

int space_universe_size(const space_t *space)
{
    return space->job->options.pmi.hides_universe ? -1 : (int) space->job->universe_size;
}

/* A client waits for its answers, so the socket has room for them. One that does not read them
 * finds the end of the stream, and does not wait for the rest of an answer. */
void client_write(const client_t *client, char *text)
{
    size_t length = strlen(text);
    if (client->fd >= 0 && send(client->fd, text, length, MSG_NOSIGNAL) != (ssize_t) length)
        shutdown(client->fd, SHUT_WR);
    free(text);
}

void client_notify(const client_t *client, rank_event_t event)
{
    host_notify(client->space->host, client->proc, event);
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
    return path && strlen(path) < PMI1_LONGEST_VALUE && !strpbrk(path, " =;\t\n\\") ? path : NULL;
}

const char *client_get(const client_t *client, const char *key)
{
    if (!same_text(key, "PMI_hwloc_xmlfile"))
        return keys_get(space_keys(client->space), key);
    /* Only MPICH 4.1 and later ask for that, and they may exit before they have said finalize. */
    client_notify(client, (rank_event_t){.kind = EVENT_DEFERS_FINALIZE});
    return offer_topology(client);
}

void client_fail_job(const client_t *client, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *what = xvasprintf(format, arguments);
    va_end(arguments);
    problem_t problem;
    problem_set(&problem, STATUS_RUNTIME, "rank %u %s", client->proc.rank, mask_controls(what));
    host_fail_job(client->space->host, client->proc.job, &problem);
    free(what);
}

request_t *request_create(client_t *client, const strv_t *command, respond_fn *respond)
{
    request_t *request = NEW(request_t);
    *request = (request_t){.client = client, .connection = client->connection, .respond = respond};
    strv_extend(&request->command, command->items);
    return request;
}

void request_destroy(request_t *request)
{
    if (request)
        strv_clear(&request->command);
    free(request);
}

bool request_is_stale(const request_t *request)
{
    return request->connection != request->client->connection;
}

void request_finish(request_t *request, const reply_t *reply)
{
    if (!request_is_stale(request))
        request->respond(request->client, &request->command, reply);
    request_destroy(request);
}

static void on_reply(void *request, const reply_t *reply)
{
    request_finish(request, reply);
}

void request_ask_head(request_t *request, message_t message)
{
    const pmi_host_t *host = request->client->space->host;
    message.job = request->client->proc.job;
    host->request(host->context, &message, (replier_t){on_reply, request});
}
