/* Starts one daemon's children, and later is the way back for every daemon below it.
 *
 * A child is started with a bootstrap message, dials the control port or offers its agent's stdio,
 * and is sent a welcome. The fleet's style says who runs the agents: each parent for its own
 * children (here), the head for all daemons (central.c), or somebody else (joiners.c).
 *
 * Until the welcome, the end of an agent fails the launch. After it only the control link counts,
 * since a daemon may outlive its agent, and what the agent says is passed on as evidence. */
#include "orte/mca/plm/base/launcher.h"

#include <sys/wait.h>
#include <unistd.h>

#include "opal/mca/components.h"
#include "opal/mca/params.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/hardware/gpus.h"
#include "orte/mca/plm/base/agent.h"
#include "orte/mca/plm/base/bootstrap.h"
#include "orte/mca/plm/base/central.h"
#include "orte/mca/plm/base/command.h"
#include "orte/mca/plm/base/control_port.h"
#include "orte/mca/plm/base/joiners.h"
#include "orte/mca/plm/base/reconnects.h"
#include "orte/overlay/tree.h"

#define RETRY_SECONDS 0.5

typedef struct {
    launcher_t *launcher;
    uint32_t daemon;
    enum { QUEUED, STARTING, UP, FAILED } state;
    agent_t *agent;
    char *bootstrap_file; /* or NULL */
    char *last_failure;   /* of an earlier attempt */
    watch_t *retry;
} child_t;

struct launcher {
    loop_t *loop;
    fleet_t *fleet;
    uint32_t self;
    const strv_t *env; /* for the agents */
    strv_t trimmed_env;
    const launcher_handlers_t *handlers;
    void *context;
    const plm_module_t *module;

    child_t *children;
    uint32_t first_child, child_count;
    uint32_t next_child, starting, arrived, failed;
    size_t agent_count;
    central_t *central; /* at the head, if PLM_CENTRAL */
    joiners_t *joiners; /* if PLM_EXTERNAL */
    reconnects_t *reconnects;
    control_port_t *port;

    bytes_t *hosts; /* encoded */
    watch_t *beginning, *starter, *deadline;
    bool stopped;
};

/* NULL for a daemon that is no child of ours. */
static child_t *find_child(const launcher_t *launcher, uint32_t daemon)
{
    uint32_t index = daemon - launcher->first_child;
    return index < launcher->child_count ? &launcher->children[index] : NULL;
}

static void end_launch_if_complete(launcher_t *launcher)
{
    if (launcher->arrived + launcher->failed >= launcher->child_count)
        control_port_end_launch(launcher->port);
}

static void fail(const launcher_t *launcher, failure_t failure)
{
    if (!launcher->stopped)
        launcher->handlers->failed(launcher->context, &failure);
}

void launcher_fail(launcher_t *launcher, const problem_t *problem)
{
    fail(launcher, failure_of_problem(FAILURE_LAUNCH, problem));
}

char *launcher_find_agent(const char *name, char *folder)
{
    char *path = xasprintf("%s/%s", folder, name);
    if (access(path, X_OK) != 0)
        replace_text(&path, name);
    free(folder);
    return path;
}

void launcher_add_daemon_words(const launcher_t *launcher, uint32_t daemon, strv_t *argv)
{
    const child_t *child = find_child(launcher, daemon);
    strv_t words = daemon_command_words(launcher->fleet, child ? child->bootstrap_file : NULL);
    strv_extend(argv, words.items);
    strv_clear(&words);
}

void launcher_add_daemon_command(const launcher_t *launcher, uint32_t daemon, strv_t *argv)
{
    strv_t words = {0};
    launcher_add_daemon_words(launcher, daemon, &words);
    strv_take(argv, daemon_command_for_shell(&words));
}

static void withdraw_bootstrap(child_t *child)
{
    if (child->bootstrap_file)
        unlink(child->bootstrap_file);
    replace_text(&child->bootstrap_file, NULL);
}

/* The launch host's own daemon is the head's child, and needs no login. */
static void start_on_launch_host(launcher_t *launcher, const fleet_t *fleet, const strv_t *env,
                                 uint32_t daemon)
{
    strv_t argv = {0};
    launcher_add_daemon_words(launcher, daemon, &argv);
    launcher_run(launcher, daemon, &argv);
    strv_clear(&argv);
}

static void run_agent(launcher_t *launcher, uint32_t daemon)
{
    if (daemon == launcher->fleet->launch_daemon)
        start_on_launch_host(launcher, launcher->fleet, launcher->env, daemon);
    else
        launcher->module->start(launcher, launcher->fleet, launcher->env, daemon);
}

static void start_child(launcher_t *launcher, child_t *child)
{
    problem_t problem;
    withdraw_bootstrap(child);
    if (launcher->module->lacks_stdin &&
        !(child->bootstrap_file =
              bootstrap_write(launcher->fleet, control_port_endpoints(launcher->port),
                              child->daemon, launcher->env, &problem)))
        launcher_fail(launcher, &problem);
    else
        run_agent(launcher, child->daemon);
}

static void start_more(void *context)
{
    launcher_t *launcher = context;
    uint32_t most = launcher->fleet->params.plm_rsh_num_concurrent;
    while (!launcher->stopped && launcher->next_child < launcher->child_count &&
           launcher->starting < most) {
        child_t *child = &launcher->children[launcher->next_child++];
        if (child->state != QUEUED)
            continue;
        child->state = STARTING;
        launcher->starting++;
        start_child(launcher, child);
    }
}

static bytes_t *encode_hosts_for(launcher_t *launcher, uint32_t daemon)
{
    const fleet_t *fleet = launcher->fleet;
    if (daemon >= fleet_launch_size(fleet))
        return fleet_encode_hosts(fleet, 0, daemon + 1);
    if (!launcher->hosts)
        launcher->hosts = fleet_encode_hosts(fleet, 0, fleet_launch_size(fleet));
    return fleet_hosts_need_xcast(fleet, launcher->hosts->size)
               ? fleet_encode_hosts(fleet, daemon, 1)
               : bytes_ref(launcher->hosts);
}

static void send_welcome(launcher_t *launcher, uint32_t daemon, link_t *link)
{
    const fleet_t *fleet = launcher->fleet;
    bytes_t *hosts = encode_hosts_for(launcher, daemon);
    link_send(link, &(message_t){
                        .type = MSG_WELCOME,
                        .welcome = {.daemon = daemon, .fleet = *fleet, .hosts = span_of(hosts)}});
    bytes_unref(hosts);
}

static void welcome(void *context, uint32_t daemon, link_t *link)
{
    launcher_t *launcher = context;
    send_welcome(launcher, daemon, link);
    find_child(launcher, daemon)->state = UP;
    withdraw_bootstrap(find_child(launcher, daemon));
    launcher->arrived++;
    end_launch_if_complete(launcher);
    launcher->handlers->arrived(launcher->context, daemon, link);
    if (launcher->module->style == PLM_TREE) {
        launcher->starting--;
        start_more(launcher);
    }
}

static bool expects(void *context, const handshake_t *claim)
{
    const launcher_t *launcher = context;
    const fleet_t *fleet = launcher->fleet;
    const child_t *child = find_child(launcher, claim->daemon);
    if (claim->is_reconnecting)
        return claim->daemon > launcher->self && claim->daemon < fleet->size &&
               tree_contains(tree_of(fleet), launcher->self, claim->daemon);
    if (launcher->stopped || launcher->arrived == launcher->child_count)
        return false;
    return launcher->joiners ? claim->daemon == DAEMON_UNKNOWN : child && child->state < UP;
}

static bool is_on_its_host(launcher_t *launcher, uint32_t daemon, const char *reported)
{
    problem_t problem;
    if (!launcher->module->check_host ||
        launcher->module->check_host(fleet_name(launcher->fleet, daemon), reported, &problem))
        return true;
    find_child(launcher, daemon)->state = FAILED;
    fail(launcher, (failure_t){.kind = FAILURE_NO_DAEMON, .host = daemon, .detail = problem.text});
    return false;
}

static void on_admitted(void *context, const handshake_t *claim, const char *host_name,
                        link_t *link)
{
    launcher_t *launcher = context;
    if (claim->is_reconnecting)
        launcher->handlers->reconnected(launcher->context, claim->daemon, link);
    else if (launcher->joiners)
        joiners_add(launcher->joiners, host_name, link);
    else if (!is_on_its_host(launcher, claim->daemon, host_name))
        link_destroy(link);
    else
        welcome(launcher, claim->daemon, link);
}

void launcher_expect_return(launcher_t *launcher, uint32_t daemon)
{
    control_port_expect(launcher->port, daemon);
}

void launcher_stop_expecting(launcher_t *launcher, uint32_t daemon)
{
    reconnects_stop(launcher->reconnects, daemon, false);
    control_port_stop_expecting(launcher->port, daemon);
}

void launcher_reconnect(launcher_t *launcher, uint32_t daemon)
{
    if (!launcher->stopped && launcher->module->style == PLM_TREE && !launcher->module->lacks_stdin)
        run_agent(launcher, daemon);
}

static void on_offers_link(void *context, link_t *link)
{
    const child_t *child = context;
    launcher_t *launcher = child->launcher;
    if (launcher->stopped || child->state >= UP) {
        link_destroy(link);
        return;
    }
    log_verbose("%s cannot reach us over TCP, so its control link is the agent's stdin and stdout",
                fleet_name(launcher->fleet, child->daemon));
    welcome(launcher, child->daemon, link);
}

static char *add_last_words(const child_t *child, const char *why)
{
    char *words = child->agent ? agent_last_words(child->agent) : xstrdup("");
    char *text = xasprintf("%s%s%s", why, *words ? ": " : "", words);
    free(words);
    return text;
}

/* The fleet may do without the child, so the next one takes its turn. */
static void report(child_t *child, const char *why)
{
    launcher_t *launcher = child->launcher;
    char *text = add_last_words(child, why);
    launcher->starting -= child->state == STARTING;
    launcher->failed++;
    child->state = FAILED;
    fail(launcher, (failure_t){.kind = FAILURE_NO_DAEMON, .host = child->daemon, .detail = text});
    free(text);
    end_launch_if_complete(launcher);
    watch_trigger(launcher->starter);
}

static void on_said(void *context, const char *line)
{
    child_t *child = context;
    if (child->state == UP && after_prefix(line, DAEMON_KILLED_PREFIX))
        child->launcher->handlers->news(child->launcher->context, child->daemon, true, line);
    else if (log_is_verbose() || (child->state == UP && !child->launcher->stopped))
        log_notice("%s: %s", fleet_name(child->launcher->fleet, child->daemon), line);
}

static void on_retry(void *context)
{
    child_t *child = context;
    if (!child->launcher->stopped && child->state == STARTING)
        start_child(child->launcher, child);
}

static void schedule_retry(child_t *child, const char *why)
{
    free(child->last_failure);
    child->last_failure = add_last_words(child, why);
    child->retry =
        child->retry ? child->retry : watch_timer(child->launcher->loop, on_retry, child);
    timer_set(child->retry, RETRY_SECONDS);
}

/* The end of an agent whose daemon is up is no loss: the control link tells the truth. */
static void on_exited(void *context, int wait_status)
{
    child_t *child = context;
    launcher_t *launcher = child->launcher;
    char *why = agent_describe_exit(child->agent, wait_status);
    if (child->state == STARTING && launcher->fleet->params.plm_launch_retry &&
        !agent_lacks_daemon(wait_status))
        schedule_retry(child, why);
    else if (child->state == STARTING)
        report(child, why);
    else if (child->state == UP && WIFSIGNALED(wait_status))
        launcher->handlers->news(launcher->context, child->daemon, false, why);
    free(why);
    agent_destroy(child->agent);
    child->agent = NULL;
    launcher->agent_count--;
    launcher->handlers->agent_exited(launcher->context);
}

void launcher_run(launcher_t *launcher, uint32_t daemon, const strv_t *argv)
{
    static const agent_handlers_t handlers = {
        .said = on_said, .offers_link = on_offers_link, .exited = on_exited};
    child_t *child = find_child(launcher, daemon);
    if (!child || child->state != STARTING) {
        reconnects_run(launcher->reconnects, daemon, argv);
        return;
    }
    problem_t problem;
    if (!(child->agent =
              agent_start(launcher->loop, argv, launcher->env, &handlers, child, &problem))) {
        report(child, problem.text);
        return;
    }
    launcher->agent_count++;
    if (launcher->module->lacks_stdin) {
        agent_close_input(child->agent);
        return;
    }
    frame_t bootstrap =
        bootstrap_create(launcher->fleet, control_port_endpoints(launcher->port), daemon, 1, NULL);
    agent_send(child->agent, bootstrap);
    frame_unref(bootstrap);
}

void launcher_run_central(launcher_t *launcher, const uint32_t *daemons, size_t count,
                          const strv_t *argv)
{
    central_run(launcher->central, daemons, count, argv);
}

void launcher_pass_on(launcher_t *launcher, span_t bootstrap)
{
    if (launcher->central)
        central_invite(launcher->central, bootstrap);
}

void launcher_note_up(launcher_t *launcher, uint32_t daemon)
{
    if (launcher->central)
        central_note_up(launcher->central, daemon);
}

const strv_t *launcher_carried_env(const launcher_t *launcher)
{
    static const strv_t none;
    return launcher->central ? central_env(launcher->central) : &none;
}

static void report_missing_joiners(launcher_t *launcher)
{
    problem_t problem;
    char *state = joiners_describe(launcher->joiners);
    problem_set(&problem, STATUS_RUNTIME, "%s within %g s (plm_launch_timeout)", state,
                launcher->fleet->params.plm_launch_timeout);
    free(state);
    if (launcher->fleet->may_start_short && joiners_start_short(launcher->joiners)) {
        log_notice("%s", problem.text);
        launcher->handlers->starts_short(launcher->context);
    } else {
        launcher_fail(launcher, &problem);
    }
}

static void on_deadline(void *context)
{
    launcher_t *launcher = context;
    char *why = xasprintf("no answer within %g s (plm_launch_timeout)",
                          launcher->fleet->params.plm_launch_timeout);
    if (launcher->central)
        central_report_missing(launcher->central, why);
    else if (launcher->joiners && launcher->arrived == 0)
        report_missing_joiners(launcher);
    for (child_t *child = launcher->children;
         launcher->module->style == PLM_TREE && child < launcher->children + launcher->child_count;
         child++) {
        char *text =
            child->last_failure
                ? xasprintf("%s: %s", why, child->last_failure)
                : xasprintf("%s; the login may hang, as when a login script reads all of its stdin",
                            why);
        if (child->state < UP)
            report(child, text);
        free(text);
    }
    free(why);
}

static const plm_module_t *load_module(const fleet_t *fleet, problem_t *problem)
{
    static const plm_module_t for_launch_host_alone = {.style = PLM_TREE,
                                                       .start = start_on_launch_host};
    if (!fleet->plm)
        return &for_launch_host_alone;
    component_t *component = component_find("plm", fleet->plm, problem);
    return component ? component_load(component, problem) : NULL;
}

static void invite_centrally(launcher_t *launcher)
{
    frame_t bootstrap = bootstrap_create(launcher->fleet, control_port_endpoints(launcher->port),
                                         launcher->first_child, launcher->child_count,
                                         launcher->module->node_variable);
    launcher->handlers->relay_bootstrap(launcher->context, span_of(bootstrap.head));
    frame_unref(bootstrap);
    if (launcher->self != DAEMON_HEAD)
        return;
    launcher->central = central_create(launcher->loop, launcher->fleet, launcher->module,
                                       launcher->env, launcher->handlers, launcher->context);
    launcher->module->start(launcher, launcher->fleet, launcher->env, DAEMON_ALL);
}

static void on_beginning(void *context)
{
    launcher_t *launcher = context;
    problem_t problem;
    launcher->module = load_module(launcher->fleet, &problem);
    if (!launcher->module ||
        !control_port_begin_launch(launcher->port, launcher->module->style == PLM_EXTERNAL,
                                   &problem)) {
        launcher_fail(launcher, &problem);
        return;
    }
    if (launcher->fleet->params.plm_launch_timeout > 0)
        timer_set(launcher->deadline, launcher->fleet->params.plm_launch_timeout);
    if (launcher->module->style == PLM_TREE)
        start_more(launcher);
    else if (launcher->module->style == PLM_EXTERNAL)
        launcher->joiners = joiners_create(launcher->loop, launcher->fleet, welcome, launcher);
    else
        invite_centrally(launcher);
}

/* A scheduler's agent, such as qrsh -V, carries its environment to the other host. */
static strv_t without_gpu_lists(const strv_t *env)
{
    strv_t rest = {0};
    strv_extend(&rest, env->items);
    for (const char *const *name = gpu_variables; *name; name++)
        env_unset(&rest, *name);
    env_unset(&rest, "GPU_DEVICE_ORDINAL");
    env_unset(&rest, "NVIDIA_VISIBLE_DEVICES");
    return rest;
}

launcher_t *launcher_create(loop_t *loop, fleet_t *fleet, uint32_t self, const strv_t *env,
                            const launcher_handlers_t *handlers, void *context)
{
    static const listener_handlers_t port_handlers = {.expects = expects, .admitted = on_admitted};
    launcher_t *launcher = NEW(launcher_t);
    strv_t trimmed = {0};
    if (fleet->scheduler && !fleet->daemons.are_tasks) {
        trimmed = without_gpu_lists(env);
        env = &launcher->trimmed_env;
    }
    *launcher =
        (launcher_t){.loop = loop,
                     .fleet = fleet,
                     .self = self,
                     .env = env,
                     .trimmed_env = trimmed,
                     .handlers = handlers,
                     .context = context,
                     .first_child = tree_first_child(tree_of(fleet), self),
                     .child_count = tree_child_count(tree_of(fleet), self),
                     .reconnects = reconnects_create(loop, fleet, self, env, handlers, context),
                     .port = control_port_create(loop, fleet, &port_handlers, launcher),
                     .beginning = watch_timer(loop, on_beginning, launcher),
                     .starter = watch_timer(loop, start_more, launcher),
                     .deadline = watch_timer(loop, on_deadline, launcher)};
    launcher->children = NEW_ARRAY(child_t, launcher->child_count);
    for (uint32_t i = 0; i < launcher->child_count; i++)
        launcher->children[i] =
            (child_t){.launcher = launcher, .daemon = launcher->first_child + i};
    if (launcher->child_count > 0)
        timer_set(launcher->beginning, 0);
    return launcher;
}

void launcher_destroy(launcher_t *launcher)
{
    for (uint32_t i = 0; i < launcher->child_count; i++) {
        child_t *child = &launcher->children[i];
        agent_destroy(child->agent);
        withdraw_bootstrap(child);
        watch_destroy(child->retry);
        free(child->last_failure);
    }
    central_destroy(launcher->central);
    joiners_destroy(launcher->joiners);
    reconnects_destroy(launcher->reconnects);
    control_port_destroy(launcher->port);
    watch_destroy(launcher->beginning);
    watch_destroy(launcher->starter);
    watch_destroy(launcher->deadline);
    bytes_unref(launcher->hosts);
    strv_clear(&launcher->trimmed_env);
    free(launcher->children);
    free(launcher);
}

/* An agent may be the daemon itself, which needs the time to end its ranks. */
static void stop_agent(child_t *child)
{
    if (child->agent)
        agent_stop(child->agent, child->state == UP
                                     ? child->launcher->fleet->params.odls_base_sigkill_timeout + 1
                                     : 1);
    withdraw_bootstrap(child);
    child->state = FAILED;
}

void launcher_abandon(launcher_t *launcher, uint32_t daemon)
{
    child_t *child = find_child(launcher, daemon);
    if (child)
        stop_agent(child);
    if (launcher->joiners)
        joiners_note_loss(launcher->joiners, daemon);
    reconnects_stop(launcher->reconnects, daemon, true);
}

void launcher_stop(launcher_t *launcher, bool all)
{
    launcher->stopped = true;
    timer_cancel(launcher->beginning);
    timer_cancel(launcher->deadline);
    control_port_end_launch(launcher->port);
    reconnects_stop(launcher->reconnects, DAEMON_ALL, all);
    joiners_destroy(launcher->joiners);
    launcher->joiners = NULL;
    for (uint32_t i = 0; i < launcher->child_count; i++)
        if (all || launcher->children[i].state != UP)
            stop_agent(&launcher->children[i]);
    if (launcher->central)
        central_stop(launcher->central, all || launcher->arrived == 0);
}

bool launcher_has_agents(const launcher_t *launcher)
{
    return launcher->agent_count > 0 || reconnects_have_agents(launcher->reconnects) ||
           (launcher->central && central_has_agents(launcher->central));
}
