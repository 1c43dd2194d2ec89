/* A scheduler starts all daemons at once, before any parent but the head listens. So each daemon
 * waits on the stdin that they all share, until the head has passed on the bootstrap message of its
 * parent. The tree thus forms from the top, though the processes start together. */
#include "orte/mca/plm/base/central.h"

#include "opal/util/containers.h"
#include "opal/util/hostlist.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/job/hosts.h"
#include "orte/mca/plm/base/agent.h"

/* One agent, and the daemons that it starts. */
typedef struct step {
    central_t *central;
    agent_t *agent; /* NULL once it has exited */
    char *command;
    uint32_t *daemons;
    size_t daemon_count;
    struct step *prev, *next;
} step_t;

struct central {
    loop_t *loop;
    const fleet_t *fleet;
    const plm_module_t *module;
    const launcher_handlers_t *handlers;
    void *context;
    strv_t env;
    step_t *steps;
    bool *is_up; /* by daemon */
    bytes_t **bootstraps;
    size_t bootstrap_count;
    bool stopped;
};

static bool is_incomplete(const step_t *step)
{
    for (size_t i = 0; i < step->daemon_count; i++)
        if (!step->central->is_up[step->daemons[i]])
            return true;
    return false;
}

static char *list_missing(const central_t *central)
{
    strv_t names = {0};
    for (uint32_t daemon = 1; daemon < central->fleet->size; daemon++)
        if (!central->is_up[daemon])
            strv_add(&names, fleet_name(central->fleet, daemon));
    char *list = hostlist_compress_all(&names);
    strv_clear(&names);
    return list;
}

static void fail(const central_t *central, failure_t failure)
{
    if (!central->stopped)
        central->handlers->failed(central->context, &failure);
}

static void report(const step_t *step, const char *why)
{
    char *missing = list_missing(step->central), *agent = step->central->module->find_agent(),
         *words = step->agent ? agent_last_words(step->agent) : xstrdup("");
    char *text = xasprintf("%s has started no daemon on %s: %s%s%s\n  it was run as: %s", agent,
                           missing, why, *words ? ": " : "", words, step->command);
    fail(step->central, (failure_t){.kind = FAILURE_LAUNCH, .detail = text});
    free(text);
    free(words);
    free(agent);
    free(missing);
}

void central_report_missing(central_t *central, const char *why)
{
    const step_t *step = central->steps;
    while (step && !is_incomplete(step))
        step = step->next;
    if (step)
        report(step, why);
}

static void pass_on_deaths(const step_t *step, const strv_t *nodes, const char *line)
{
    const central_t *central = step->central;
    hosts_t dead = {0}; /* one line may name thousands */
    for (size_t i = 0; i < nodes->count; i++)
        hosts_add(&dead, &(host_entry_t){.name = nodes->items[i]});
    for (size_t i = 0; dead.count > 0 && i < step->daemon_count; i++)
        if (hosts_find(&dead, fleet_name(central->fleet, step->daemons[i])))
            central->handlers->news(central->context, step->daemons[i], true, line);
    hosts_clear(&dead);
}

/* A killed daemon's parent may report the loss first, but only the agent knows the signal. */
static void on_said(void *context, const char *line)
{
    const step_t *step = context;
    strv_t nodes = {0};
    agent_news_t news = step->central->module->read_news(line, &nodes);
    log_verbose("%s: %s", agent_name(step->agent), line);
    if (news != NEWS_NONE && is_incomplete(step))
        report(step, "one has died"); /* the daemon's last words came before this line */
    else if (news == NEWS_DAEMON_KILLED && !agent_is_stopping(step->agent))
        log_notice("a daemon has died of a signal: %s", line);
    pass_on_deaths(step, &nodes, line);
    strv_clear(&nodes);
}

static void on_offers_link(void *context, link_t *link)
{
    link_destroy(link);
}

/* The end of an agent whose daemons are up means nothing: their control links tell the truth. */
static void on_exited(void *context, int wait_status)
{
    step_t *step = context;
    char *why = agent_describe_exit(step->agent, wait_status);
    if (is_incomplete(step))
        report(step, why);
    free(why);
    agent_destroy(step->agent);
    step->agent = NULL;
    step->central->handlers->agent_exited(step->central->context);
}

void central_run(central_t *central, const uint32_t *daemons, size_t count, const strv_t *argv)
{
    static const agent_handlers_t handlers = {
        .said = on_said, .offers_link = on_offers_link, .exited = on_exited};
    if (central->stopped)
        return;
    step_t *step = NEW(step_t);
    *step = (step_t){.central = central,
                     .command = strv_join(argv, " "),
                     .daemons = xmemdup(daemons, count * sizeof *daemons),
                     .daemon_count = count};
    DL_APPEND(central->steps, step);
    problem_t problem;
    if (!(step->agent = agent_start(central->loop, argv, &central->env, &handlers, step, &problem)))
        report(step, problem.text);
    for (size_t i = 0; step->agent && i < central->bootstrap_count; i++)
        agent_send(step->agent, (frame_t){.head = central->bootstraps[i]});
}

void central_invite(central_t *central, span_t bootstrap)
{
    bytes_t *copy = *APPEND(central->bootstraps, central->bootstrap_count) =
        bytes_copy(bootstrap.data, bootstrap.size);
    for (const step_t *step = central->steps; step; step = step->next)
        if (step->agent)
            agent_send(step->agent, (frame_t){.head = copy});
}

void central_note_up(central_t *central, uint32_t daemon)
{
    central->is_up[daemon] = true;
}

const strv_t *central_env(const central_t *central)
{
    return &central->env;
}

void central_stop(central_t *central, bool at_once)
{
    central->stopped = true;
    for (const step_t *step = central->steps; step; step = step->next) {
        if (step->agent) /* daemons that still await a bootstrap message then give up */
            agent_close_input(step->agent);
        if (step->agent && at_once)
            agent_stop(step->agent, 1);
    }
}

bool central_has_agents(const central_t *central)
{
    for (const step_t *step = central->steps; step; step = step->next)
        if (step->agent)
            return true;
    return false;
}

central_t *central_create(loop_t *loop, const fleet_t *fleet, const plm_module_t *module,
                          const strv_t *env, const launcher_handlers_t *handlers, void *context)
{
    central_t *central = NEW(central_t);
    *central = (central_t){.loop = loop,
                           .fleet = fleet,
                           .module = module,
                           .handlers = handlers,
                           .context = context,
                           .is_up = NEW_ARRAY(bool, fleet->size)};
    for (size_t i = 0; i < env->count; i++)
        if (module->passes_on(env, env->items[i]))
            strv_add(&central->env, env->items[i]);
    return central;
}

void central_destroy(central_t *central)
{
    if (!central)
        return;
    step_t *step, *next;
    DL_FOREACH_SAFE (central->steps, step, next) {
        agent_destroy(step->agent);
        free(step->command);
        free(step->daemons);
        free(step);
    }
    for (size_t i = 0; i < central->bootstrap_count; i++)
        bytes_unref(central->bootstraps[i]);
    strv_clear(&central->env);
    free(central->bootstraps);
    free(central->is_up);
    free(central);
}
