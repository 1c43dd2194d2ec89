/* Stands in for orte/mca/plm/base/agent.c, and for the programs that it runs. The bootstrap message
 * on an agent's stdin says what the agent is: ssh that starts one daemon, ssh that reconnects one,
 * or a scheduler's step that starts them all. */
#include "orte/mca/plm/base/bootstrap.h"
#include "test/simulation/world.h"

#include <sys/wait.h>

enum { SSH_FAILED = 255 };

struct agent {
    platform_t *runner;
    platform_t *target; /* NULL for a step */
    const agent_handlers_t *handlers;
    void *context;
    watch_t *timer;
    cable_t *cable; /* that its stdin and stdout carry, or NULL */
    char last_words[128];
    bool reconnects, has_logged_in, lacks_input, is_stopping;
    struct agent *prev, *next;
};

static void wake(const agent_t *agent)
{
    timer_set(agent->timer, timeline_delay(agent->runner->clock.timeline));
}

void agents_note_exit(const platform_t *host)
{
    for (const agent_t *agent = host->world->agents; agent; agent = agent->next)
        if (!agent->target || agent->target == host)
            wake(agent);
}

link_t *agent_offer_link(agent_t *agent)
{
    link_t *links[2];
    agent->cable = host_connect(agent->target, agent->runner, links, false);
    agent->handlers->offers_link(agent->context, links[0]);
    return links[1];
}

/* As `rollcalld` does with stdio_link_lend. A frozen daemon never answers. */
static void lend_stdio(agent_t *agent)
{
    const platform_t *host = agent->target;
    if (host->state != HOST_RUNNING) {
        agent->handlers->said(agent->context, DAEMON_GONE);
        agent->handlers->exited(agent->context, W_EXITCODE(STATUS_RUNTIME, 0));
    } else if (!host->clock.is_frozen) {
        uplink_t *uplink = daemon_uplink(host->daemon);
        if (uplink_wants_offer(uplink, agent->runner->self))
            uplink_offer(uplink, agent_offer_link(agent));
        else
            agent->handlers->exited(agent->context, 0);
    }
}

static void run_ssh(agent_t *agent)
{
    platform_t *host = agent->target;
    if (host_is_cut_off(agent->runner) || host_is_cut_off(host)) {
        timer_set(agent->timer, TCP_RETRY_SECONDS);
    } else if (!agent->has_logged_in) {
        agent->has_logged_in = true;
        if (agent->reconnects)
            lend_stdio(agent);
        else
            host_boot(host, agent);
    } else if (host_has_ended(host)) {
        if (host->state == HOST_KILLED && !agent->reconnects)
            agent->handlers->said(agent->context, DAEMON_KILLED_PREFIX "SIGKILL");
        agent->handlers->exited(agent->context, W_EXITCODE(SSH_FAILED, 0));
    }
}

/* As srun does, it names each daemon that has failed, and ends with the last one. */
static void run_step(agent_t *agent)
{
    world_t *world = agent->runner->world;
    bool is_over = true;
    for (platform_t *host = world->hosts + 1; host < world->hosts + world->fleet.size; host++) {
        is_over &= host_has_ended(host) || (host->state == HOST_IDLE && agent->lacks_input);
        if (host->failure_is_news && host_is_cut_off(host)) {
            timer_set(agent->timer, TCP_RETRY_SECONDS);
        } else if (host->failure_is_news) {
            host->failure_is_news = false;
            if (host->state == HOST_FINISHED && !host->daemon)
                snprintf(
                    agent->last_words, sizeof agent->last_words, "cannot join the job on %s",
                    fleet_name(&world->fleet, tree_parent(tree_of(&world->fleet), host->self)));
            else
                snprintf(agent->last_words, sizeof agent->last_words, "a task has failed on %s",
                         fleet_name(&world->fleet, host->self));
            agent->handlers->said(agent->context, fleet_name(&world->fleet, host->self));
        }
    }
    if (is_over)
        agent->handlers->exited(agent->context, 0);
}

static void on_timer(void *context)
{
    agent_t *agent = context;
    if (agent->is_stopping && agent->cable)
        cable_reset(agent->cable);
    if (agent->is_stopping)
        agent->handlers->exited(agent->context, SIGTERM);
    else if (agent->target)
        run_ssh(agent);
    else
        run_step(agent);
}

agent_t *agent_start(loop_t *loop, const strv_t *argv, const strv_t *env,
                     const agent_handlers_t *handlers, void *context, problem_t *problem)
{
    agent_t *agent = NEW(agent_t);
    *agent = (agent_t){.runner = host_of_loop(loop),
                       .handlers = handlers,
                       .context = context,
                       .timer = watch_timer(loop, on_timer, agent)};
    DL_APPEND(agent->runner->world->agents, agent);
    return agent;
}

void agent_destroy(agent_t *agent)
{
    if (!agent)
        return;
    if (agent->target && agent->target->agent == agent)
        agent->target->agent = NULL;
    DL_DELETE(agent->runner->world->agents, agent);
    watch_destroy(agent->timer);
    free(agent);
}

void agent_send(agent_t *agent, frame_t frame)
{
    world_t *world = agent->runner->world;
    message_t message;
    if (!message_decode(span_of(frame.head), frame.tail, 0, &message))
        world_violate(world, "daemon %u has sent a damaged bootstrap message", agent->runner->self);
    const bootstrap_t *bootstrap = &message.bootstrap;
    for (uint32_t i = 0; i < bootstrap->nodes.count && !agent->lacks_input; i++)
        host_boot(&world->hosts[bootstrap->first + i], NULL);
    if (bootstrap->nodes.count == 0) {
        agent->target = &world->hosts[bootstrap->first];
        agent->reconnects = *bootstrap->running.text != '\0';
        wake(agent);
    }
    message_release(&message);
}

void agent_close_input(agent_t *agent)
{
    agent->lacks_input = true;
    wake(agent);
}

void agent_stop(agent_t *agent, double grace)
{
    agent->is_stopping = true;
    wake(agent);
}

bool agent_is_stopping(const agent_t *agent)
{
    return agent->is_stopping;
}

const char *agent_name(const agent_t *agent)
{
    return agent->target ? "ssh" : "srun";
}

char *agent_describe_exit(const agent_t *agent, int wait_status)
{
    return xasprintf("%s has ended", agent_name(agent));
}

bool agent_lacks_daemon(int wait_status)
{
    return false;
}

char *agent_last_words(const agent_t *agent)
{
    return xstrdup(agent->last_words);
}

/* A scheduler's plm component. The real ones run commands to learn about the allocation. */

static char *find_srun(void)
{
    return xstrdup("srun");
}

static void start_step(launcher_t *launcher, const fleet_t *fleet, const strv_t *env, uint32_t all)
{
    uint32_t *daemons = NEW_ARRAY(uint32_t, fleet->size);
    for (uint32_t i = 0; i < fleet->size; i++)
        daemons[i] = i;
    launcher_run_central(launcher, daemons + 1, fleet->size - 1,
                         &(strv_t){.items = (char *[]){"srun", NULL}, .count = 1});
    free(daemons);
}

static agent_news_t read_news(const char *line, strv_t *nodes)
{
    strv_add(nodes, line);
    return NEWS_DAEMON_GONE;
}

const plm_module_t simulated_srun = {.style = PLM_CENTRAL,
                                     .daemons = {.are_tasks = true,
                                                 .inherit_limits = true,
                                                 .lack_supervisors = true,
                                                 .need_all_hosts = true,
                                                 .agent_passes_signals = true},
                                     .find_agent = find_srun,
                                     .start = start_step,
                                     .node_variable = "NODE",
                                     .read_news = read_news};
