#include "orte/pmi/pmi1_spawn.h"

#include <errno.h>

#include "opal/sys/children.h"
#include "opal/util/idset.h"
#include "orte/pmi/pmi1_wire.h"

enum { PATIENCE_SECONDS = 30 };

typedef struct spawn_commands {
    strv_t *fields; /* of each */
    size_t count;
    char *wdir;
    job_spec_t spec;
    problem_t problem;
} commands_t;

static void commands_destroy(void *data)
{
    commands_t *commands = data;
    for (size_t i = 0; i < commands->count; i++)
        strv_clear(&commands->fields[i]);
    free(commands->fields);
    free(commands->wdir);
    job_spec_clear(&commands->spec);
    free(commands);
}

void pmi1_spawn_add(pmi1_spawn_t *spawn, const strv_t *fields)
{
    if (!spawn->commands)
        spawn->commands = NEW(commands_t);
    strv_t copy = {0};
    strv_extend(&copy, fields->items);
    *APPEND(spawn->commands->fields, spawn->commands->count) = copy;
}

static void parse(void *data)
{
    commands_t *commands = data;
    for (size_t i = 0; i < commands->count; i++)
        if (!pmi1_parse_spawn(&commands->fields[i], commands->wdir, &commands->spec,
                              &commands->problem))
            return;
}

static void on_parsed(void *context, void *data)
{
    pmi1_spawn_t *spawn = context;
    const commands_t *commands = data;
    spawn->parser = NULL;
    spawn->parsed(spawn->context, &commands->spec,
                  commands->problem.status ? commands->problem.text : NULL);
}

static void on_stuck(void *context, const char *path)
{
    pmi1_spawn_t *spawn = context;
    spawn->parser = NULL;
    spawn->parsed(spawn->context, NULL,
                  phrase_of("%s does not answer; is its file system hung?", path).text);
}

void pmi1_spawn_parse(pmi1_spawn_t *spawn, loop_t *loop, const char *wdir, spawn_parsed_fn *parsed,
                      void *context)
{
    static const call_type_t type = {.work = parse, .done = on_parsed, .release = commands_destroy};
    commands_t *commands = spawn->commands;
    replace_text(&commands->wdir, wdir);
    call_abandon(spawn->parser);
    *spawn = (pmi1_spawn_t){.parsed = parsed, .context = context};
    if ((spawn->parser = call_start(loop, &type, commands, spawn)))
        call_limit(spawn->parser, PATIENCE_SECONDS, on_stuck);
    else
        parsed(context, NULL, child_error_text(errno));
}

void pmi1_spawn_clear(pmi1_spawn_t *spawn)
{
    if (spawn->commands)
        commands_destroy(spawn->commands);
    call_abandon(spawn->parser);
}
