#include "orte/pmi/simple/pmi2.h"

#include "opal/util/text.h"
#include "orte/pmi/simple/names.h"
#include "orte/pmi/simple/node_attributes.h"
#include "orte/pmi/simple/pmi2_wire.h"
#include "orte/pmi/simple/ring.h"
#include "orte/pmi/simple/spawn.h"

/* Takes the fields. */
static void answer(const client_t *client, const strv_t *command, int rc, strv_t *fields)
{
    strv_addf(fields, "rc=%d", rc);
    client_write(client, pmi2_format_answer(command, fields));
    strv_clear(fields);
}

static void succeed(const client_t *client, const strv_t *command)
{
    answer(client, command, 0, &(strv_t){0});
}

static void fail(const client_t *client, const strv_t *command, const char *why)
{
    strv_t fields = {0};
    env_set(&fields, "errmsg", why);
    answer(client, command, 1, &fields);
}

/* Clients do not show an answer's message, so the user is told as well. */
static void decline(const client_t *client, const strv_t *command, const char *why)
{
    host_warn(client->space->host, client->proc,
              mask_controls(xasprintf("PMI-2's %.64s fails for rank %u: %s", field(command, "cmd"),
                                      client->proc.rank, why)));
    fail(client, command, why);
}

/* Declines the command if it does not. */
static bool value_fits(const client_t *client, const strv_t *command, const char *value)
{
    bool fits = strlen(value) <= PMI2_LONGEST_VALUE;
    if (!fits)
        decline(client, command,
                phrase_of("a value has %zu bytes, and the limit is %d", strlen(value),
                          PMI2_LONGEST_VALUE)
                    .text);
    return fits;
}

/* `value` is NULL if none was found. */
static void answer_get(const client_t *client, const strv_t *command, const char *value)
{
    if (value && !value_fits(client, command, value))
        return;
    strv_t fields = {0};
    env_set(&fields, "found", value ? "TRUE" : "FALSE");
    if (value)
        env_set(&fields, "value", value);
    answer(client, command, 0, &fields);
}

static void do_fullinit(client_t *client, const strv_t *command)
{
    const job_t *job = client->space->job;
    strv_t fields =
        strv_split("pmi-version=2 pmi-subversion=0 debugged=FALSE pmiverbose=FALSE", " ");
    env_setf(&fields, "rank", "%u", client->proc.rank);
    env_setf(&fields, "size", "%u", job->map.size);
    env_setf(&fields, "appnum", "%u", job->map.program[client->proc.rank]);
    if (job->parent.job)
        env_set(&fields, "spawner-jobid", space_name(client->space, job->parent.job).text);
    client_notify(client, (rank_event_t){.kind = EVENT_JOINED_BY_PMI1});
    answer(client, command, 0, &fields);
    client_notify(client, (rank_event_t){.kind = EVENT_APPROACHING});
}

static void do_finalize(client_t *client, const strv_t *command)
{
    client_notify(client, (rank_event_t){.kind = EVENT_FINALIZED});
    succeed(client, command);
}

/* Slurm's library leaves it to the server to print the message. A rank that aborts only itself
 * exits next, and is judged by that exit. */
static void do_abort(client_t *client, const strv_t *command)
{
    int64_t code = 1;
    parse_integer(field(command, "exitcode"), INT32_MIN, INT32_MAX, &code);
    if (*field(command, "msg"))
        client_notify(client,
                      (rank_event_t){.kind = EVENT_SAYS,
                                     .text = phrase_of("%.1024s\n", field(command, "msg")).text});
    if (!same_text(field(command, "isworld"), "FALSE"))
        client_notify(client, (rank_event_t){.kind = EVENT_ABORTED, .code = (int) code});
}

static void answer_job_id(const client_t *client, const strv_t *command, uint32_t job)
{
    strv_t fields = {0};
    env_set(&fields, "jobid", space_name(client->space, job).text);
    answer(client, command, 0, &fields);
}

static void do_job_getid(client_t *client, const strv_t *command)
{
    answer_job_id(client, command, client->proc.job);
}

static void do_kvs_put(client_t *client, const strv_t *command)
{
    const char *value = field(command, "value");
    if (!value_fits(client, command, value))
        return;
    keys_put(space_keys(client->space), client->proc.rank, field(command, "key"), value);
    succeed(client, command);
}

static void on_fence_done(client_t *client, const strv_t *command, const reply_t *reply)
{
    succeed(client, command);
}

static void do_kvs_fence(client_t *client, const strv_t *command)
{
    barrier_enter(request_create(client, command, on_fence_done), "PMI-2 fence", NULL,
                  &key_exchange);
}

/* Slurm's server ignores the job's id, so clients may send any. Only one of ours is believed. */
static void do_kvs_get(client_t *client, const strv_t *command)
{
    const char *job = field(command, "jobid");
    if (after_prefix(job, SPACE_NAME_PREFIX) &&
        !same_text(job, space_name(client->space, client->proc.job).text))
        decline(client, command, "another job's keys cannot be read; publish a name instead");
    else
        answer_get(client, command, client_get(client, field(command, "key")));
}

static void do_getjobattr(client_t *client, const strv_t *command)
{
    const char *name = field(command, "key");
    int universe_size = space_universe_size(client->space);
    if (same_text(name, "universeSize"))
        answer_get(client, command, universe_size < 0 ? NULL : phrase_of("%d", universe_size).text);
    else
        answer_get(client, command, client_get(client, name));
}

static void do_putnodeattr(client_t *client, const strv_t *command)
{
    const char *value = field(command, "value");
    if (!value_fits(client, command, value))
        return;
    node_attribute_put(client->space, field(command, "key"), value);
    succeed(client, command);
}

static void on_node_attribute(client_t *client, const strv_t *command, const reply_t *reply)
{
    if (reply->status == REPLY_OK)
        answer_get(client, command, node_attribute_get(client->space, field(command, "key")));
    else
        fail(client, command, "no rank is free to put it");
}

static void do_getnodeattr(client_t *client, const strv_t *command)
{
    const char *name = field(command, "key"), *value = node_attribute_get(client->space, name);
    if (!value && same_text(field(command, "wait"), "TRUE"))
        node_attribute_await(request_create(client, command, on_node_attribute), name);
    else
        answer_get(client, command, value);
}

static void on_ring_done(client_t *client, const strv_t *command, const reply_t *reply)
{
    strv_t fields = {0};
    env_set(&fields, "ring-count", field(command, "position"));
    env_set(&fields, "ring-left", field(command, "from-left"));
    env_set(&fields, "ring-right", field(command, "from-right"));
    answer(client, command, 0, &fields);
}

static void do_ring(client_t *client, const strv_t *command)
{
    if (value_fits(client, command, field(command, "ring-left")) &&
        value_fits(client, command, field(command, "ring-right")))
        barrier_enter(request_create(client, command, on_ring_done), "PMI-2 ring", NULL,
                      &ring_exchange);
}

static void on_name_changed(client_t *client, const strv_t *command, const reply_t *reply)
{
    if (reply->status == REPLY_OK)
        succeed(client, command);
    else
        fail(client, command,
             reply->status == REPLY_DUPLICATE ? "the name is taken" : "the name is not ours");
}

static void do_name_publish(client_t *client, const strv_t *command)
{
    ask_about_name(request_create(client, command, on_name_changed), MSG_PUBLISH,
                   field(command, "name"));
}

static void do_name_unpublish(client_t *client, const strv_t *command)
{
    ask_about_name(request_create(client, command, on_name_changed), MSG_UNPUBLISH,
                   field(command, "name"));
}

/* MPICH reads the field port, and Slurm's library reads value. */
static void on_looked_up(client_t *client, const strv_t *command, const reply_t *reply)
{
    const char *port = found_port(reply);
    if (!port) {
        fail(client, command, "the name is not published");
    } else if (value_fits(client, command, port)) {
        strv_t fields = {0};
        env_set(&fields, "found", "TRUE");
        env_set(&fields, "port", port);
        env_set(&fields, "value", port);
        answer(client, command, 0, &fields);
    }
}

static void do_name_lookup(client_t *client, const strv_t *command)
{
    ask_about_name(request_create(client, command, on_looked_up), MSG_LOOKUP,
                   field(command, "name"));
}

static void on_spawned(client_t *client, const strv_t *command, const reply_t *reply)
{
    if (reply->status == REPLY_OK)
        answer_job_id(client, command, reply->spawned);
    else
        fail(client, command, "the spawn has failed");
}

static void do_spawn(client_t *client, const strv_t *command)
{
    spawn_add(client, command);
    spawn_start(request_create(client, command, on_spawned), &pmi2_spawn_names);
}

void pmi2_execute(client_t *client, const strv_t *command)
{
    static const struct {
        const char *name;
        void (*run)(client_t *client, const strv_t *command);
    } commands[] = {
        {"fullinit", do_fullinit},
        {"finalize", do_finalize},
        {"abort", do_abort},
        {"job-getid", do_job_getid},
        {"kvs-put", do_kvs_put},
        {"kvs-fence", do_kvs_fence},
        {"kvs-get", do_kvs_get},
        {"info-getjobattr", do_getjobattr},
        {"info-putnodeattr", do_putnodeattr},
        {"info-getnodeattr", do_getnodeattr},
        {"ring", do_ring},
        {"name-publish", do_name_publish},
        {"name-unpublish", do_name_unpublish},
        {"name-lookup", do_name_lookup},
        {"spawn", do_spawn},
    };
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (same_text(field(command, "cmd"), commands[i].name)) {
            commands[i].run(client, command);
            return;
        }
    }
    decline(client, command, "the command is not supported");
}
