#include "orte/pmi/simple/spawn.h"

#include <errno.h>

#include "opal/sys/blocking.h"
#include "opal/sys/children.h"

enum { PATIENCE_SECONDS = 30 };

typedef struct spawn {
    strv_t fields;      /* of the commands so far */
    request_t *request; /* while it is being parsed */
    call_t *parser;
} spawn_t;

/* What the parser's thread works on. */
typedef struct {
    strv_t fields;
    const spawn_names_t *names;
    char *wdir;
    job_spec_t spec;
    problem_t problem;
} parsing_t;

void spawn_add(client_t *client, const strv_t *command)
{
    if (!client->spawn)
        client->spawn = NEW(spawn_t);
    strv_extend(&client->spawn->fields, command->items);
}

static void refuse_spawn(request_t *request, const char *why)
{
    const client_t *client = request->client;
    host_warn(client->space->host, client->proc,
              xasprintf("rank %u cannot spawn: %s", client->proc.rank, why));
    request_finish(request, &(reply_t){.status = REPLY_FAILED});
}

static request_t *end_parsing(spawn_t *spawn)
{
    request_t *request = spawn->request;
    spawn->request = NULL;
    spawn->parser = NULL;
    return request;
}

static void parse(void *data)
{
    parsing_t *parsing = data;
    spawn_fields_parse(&parsing->fields, parsing->names, parsing->wdir, &parsing->spec,
                       &parsing->problem);
}

static void on_parsed(void *spawn, void *data)
{
    const parsing_t *parsing = data;
    request_t *request = end_parsing(spawn);
    if (parsing->problem.status) {
        refuse_spawn(request, parsing->problem.text);
        return;
    }
    size_t wanted = 0;
    for (size_t i = 0; i < parsing->spec.segment_count; i++)
        wanted += parsing->spec.segments[i].count;
    env_setf(&request->command, "wanted", "%zu", wanted);
    request_ask_head(
        request, (message_t){.type = MSG_SPAWN,
                             .spawn = {.rank = request->client->proc.rank, .spec = parsing->spec}});
}

static void on_stuck(void *spawn, const char *path)
{
    refuse_spawn(end_parsing(spawn),
                 phrase_of("%s does not answer; is its file system hung?", path).text);
}

static void parsing_destroy(void *data)
{
    parsing_t *parsing = data;
    strv_clear(&parsing->fields);
    free(parsing->wdir);
    job_spec_clear(&parsing->spec);
    free(parsing);
}

void spawn_start(request_t *request, const spawn_names_t *names)
{
    static const call_type_t type = {.work = parse, .done = on_parsed, .release = parsing_destroy};
    const client_t *client = request->client;
    const job_t *job = client->space->job;
    spawn_t *spawn = client->spawn;
    if (spawn->request) {
        strv_clear(&spawn->fields);
        refuse_spawn(request, "another of its threads is spawning; let them take turns");
        return;
    }
    parsing_t *parsing = NEW(parsing_t);
    *parsing = (parsing_t){.fields = spawn->fields, .names = names};
    replace_text(&parsing->wdir, job->programs[job->map.program[client->proc.rank]].wdir);
    *spawn = (spawn_t){.request = request};
    if ((spawn->parser = call_start(client->space->host->loop, &type, parsing, spawn)))
        call_limit(spawn->parser, PATIENCE_SECONDS, on_stuck);
    else
        refuse_spawn(end_parsing(spawn), child_error_text(errno));
}

void spawn_abandon(client_t *client)
{
    spawn_t *spawn = client->spawn;
    if (!spawn)
        return;
    call_abandon(spawn->parser);
    request_destroy(spawn->request);
    strv_clear(&spawn->fields);
    free(spawn);
    client->spawn = NULL;
}
