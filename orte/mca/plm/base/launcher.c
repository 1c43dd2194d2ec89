#include "orte/mca/plm/base/plm.h"

#include <sys/wait.h>

#include "opal/mca/components.h"
#include "opal/mca/params.h"
#include "opal/util/hostlist.h"
#include "opal/util/log.h"
#include "opal/util/loop.h"
#include "opal/util/text.h"
#include "orte/mca/plm/base/agent.h"
#include "orte/mca/plm/base/invitation.h"
#include "orte/mca/plm/base/lobby.h"
#include "orte/oob/door.h"
#include "orte/oob/network.h"

#define RETRY_SECONDS 0.5

/* A child, or with DAEMON_ALL an agent that starts many. */
typedef struct errand {
    launcher_t *launcher;
    uint32_t daemon;
    enum { QUEUED, STARTING, UP, FAILED } state;
    agent_t *agent;
    char *last_failure; /* of an earlier attempt */
    watch_t *retry;
    char *command;
    uint32_t *daemons; /* for DAEMON_ALL */
    size_t daemon_count;
    struct errand *prev, *next;
} errand_t;

struct launcher {
    fleet_t *fleet;
    uint32_t self;
    const strv_t *env;
    const launcher_handlers_t *handlers;
    void *context;
    const plm_module_t *module;
    errand_t *children;
    uint32_t first_child, child_count;
    uint32_t next_child, starting, arrived;
    errand_t *central;
    strv_t central_env;
    bool *is_up;           /* by daemon */
    bytes_t **invitations; /* for central agents */
    size_t invitation_count;
    size_t agent_count;
    strv_t endpoints;
    door_t *door;
    lobby_t *lobby;
    watch_t *beginning, *deadline;
    bool stopped;
};

static errand_t *find_child(const launcher_t *launcher, uint32_t daemon)
{
    uint32_t index = daemon - launcher->first_child;
    return index < launcher->child_count ? &launcher->children[index] : NULL;
}

static void close_door(launcher_t *launcher)
{
    door_close(launcher->door);
    launcher->door = NULL;
    if (!launcher->central) /* otherwise it is for the whole tree */
        timer_cancel(launcher->deadline);
}

void launcher_fail(launcher_t *launcher, uint32_t daemon, const problem_t *problem)
{
    errand_t *child = find_child(launcher, daemon);
    if (child)
        child->state = FAILED;
    if (!launcher->stopped)
        launcher->handlers->failed(launcher->context, daemon, problem);
}

static void start_more(launcher_t *launcher)
{
    uint32_t most = (uint32_t) param_int("plm_rsh_num_concurrent");
    while (!launcher->stopped && launcher->next_child < launcher->child_count &&
           launcher->starting < most) {
        errand_t *child = &launcher->children[launcher->next_child++];
        child->state = STARTING;
        launcher->starting++;
        launcher->module->start(launcher, launcher->fleet, launcher->env, child->daemon);
    }
}

static void welcome(void *context, uint32_t daemon, link_t *link)
{
    launcher_t *launcher = context;
    packer_t message = message_begin(MSG_WELCOME);
    pack_u32(&message, daemon);
    fleet_pack(&message, launcher->fleet);
    link_send(link, &message);
    find_child(launcher, daemon)->state = UP;
    if (++launcher->arrived == launcher->child_count)
        close_door(launcher);
    launcher->handlers->arrived(launcher->context, daemon, link);
    if (launcher->fleet->style == PLM_TREE) {
        launcher->starting--;
        start_more(launcher);
    }
}

static bool expects(void *context, uint32_t daemon)
{
    launcher_t *launcher = context;
    const errand_t *child = find_child(launcher, daemon);
    return launcher->lobby ? daemon == DAEMON_UNKNOWN : child && child->state < UP;
}

static void on_admitted(void *context, uint32_t daemon, const char *host_name, link_t *link)
{
    launcher_t *launcher = context;
    if (launcher->lobby)
        lobby_enter(launcher->lobby, host_name, link);
    else
        welcome(launcher, daemon, link);
}

static void on_offers_link(void *context, link_t *link)
{
    errand_t *errand = context;
    launcher_t *launcher = errand->launcher;
    if (launcher->stopped || !expects(launcher, errand->daemon)) {
        link_destroy(link);
        return;
    }
    log_verbose("%s cannot reach us over TCP, so its control link is the agent's stdin and stdout",
                fleet_name(launcher->fleet, errand->daemon));
    welcome(launcher, errand->daemon, link);
}

/* NULL if all are up. Caller frees. */
static char *list_missing(const errand_t *central)
{
    const launcher_t *launcher = central->launcher;
    strv_t names = {0};
    for (size_t i = 0; i < central->daemon_count; i++)
        if (!launcher->is_up[central->daemons[i]])
            strv_add(&names, fleet_name(launcher->fleet, central->daemons[i]));
    char *list = names.count ? hostlist_compress_all(&names) : NULL;
    strv_clear(&names);
    return list;
}

static bool is_incomplete(const errand_t *central)
{
    char *missing = list_missing(central);
    bool any = missing != NULL;
    free(missing);
    return any;
}

static void report_central(const errand_t *central, const char *what, const char *words)
{
    launcher_t *launcher = central->launcher;
    strv_t lists = {0};
    for (const errand_t *errand = launcher->central; errand; errand = errand->next)
        if (is_incomplete(errand))
            strv_take(&lists, list_missing(errand));
    char *missing = strv_join(&lists, ",");
    problem_t problem;
    problem_set(
        &problem, STATUS_RUNTIME, "%s has started no daemon on %s: %s%s%s\n  it was run as: %s",
        launcher->module->agent, missing, what, *words ? ": " : "", words, central->command);
    launcher_fail(launcher, DAEMON_ALL, &problem);
    free(missing);
    strv_clear(&lists);
}

/* `what` completes "cannot start a daemon on HOST: ". */
static void report(errand_t *errand, const char *what)
{
    launcher_t *launcher = errand->launcher;
    char *words = errand->agent ? agent_last_words(errand->agent) : xstrdup("");
    if (errand->daemon == DAEMON_ALL) {
        report_central(errand, what, words);
    } else {
        problem_t problem;
        problem_set(&problem, STATUS_RUNTIME, "%s daemon on %s: %s%s%s",
                    errand->state == UP ? "lost the" : "cannot start a",
                    fleet_name(launcher->fleet, errand->daemon), what, *words ? ": " : "", words);
        launcher_fail(launcher, errand->daemon, &problem);
    }
    free(words);
}

static void on_said(void *context, const char *line)
{
    errand_t *errand = context;
    launcher_t *launcher = errand->launcher;
    bool is_central = errand->daemon == DAEMON_ALL;
    if (errand->state == UP && !launcher->stopped)
        log_notice("%s: %s", fleet_name(launcher->fleet, errand->daemon), line);
    else
        log_verbose("%s: %s",
                    is_central ? agent_name(errand->agent)
                               : fleet_name(launcher->fleet, errand->daemon),
                    line);
    if (!is_central || !launcher->module->reports_death(line))
        return;
    if (is_incomplete(errand)) {
        report(errand, "one has died"); /* its own words come before this line */
    } else {
        problem_t problem;
        problem_set(&problem, STATUS_RUNTIME, "lost a daemon: %s", line);
        launcher_fail(launcher, DAEMON_UNKNOWN, &problem);
    }
}

static void on_retry(void *context)
{
    errand_t *child = context;
    launcher_t *launcher = child->launcher;
    if (!launcher->stopped && child->state == STARTING)
        launcher->module->start(launcher, launcher->fleet, launcher->env, child->daemon);
}

static void schedule_retry(errand_t *child, const char *what)
{
    char *words = agent_last_words(child->agent);
    free(child->last_failure);
    child->last_failure = xasprintf("%s: %s", what, words);
    free(words);
    child->retry = child->retry ? child->retry : watch_timer(on_retry, child);
    timer_set(child->retry, RETRY_SECONDS);
}

/* The end of an agent whose daemon is up means nothing: the control link tells the truth. */
static void on_exited(void *context, int wait_status)
{
    errand_t *errand = context;
    launcher_t *launcher = errand->launcher;
    bool lacks_daemon = WIFEXITED(wait_status) && WEXITSTATUS(wait_status) == STATUS_NOT_FOUND;
    char *what = xasprintf(
        "%s %s%s", agent_name(errand->agent), describe_wait_status(wait_status),
        lacks_daemon ? " (install Rollcall at the same path there, or set plm_daemon_path)" : "");
    if (errand->state == STARTING && errand->daemon != DAEMON_ALL &&
        param_bool("plm_launch_retry") && !lacks_daemon)
        schedule_retry(errand, what);
    else if (errand->state == STARTING && (errand->daemon != DAEMON_ALL || is_incomplete(errand)))
        report(errand, what);
    free(what);
    agent_destroy(errand->agent);
    errand->agent = NULL;
    launcher->agent_count--;
    launcher->handlers->agent_left(launcher->context);
}

static void run_agent(errand_t *errand, const strv_t *argv, const strv_t *env)
{
    static const agent_handlers_t handlers = {on_said, on_offers_link, on_exited};
    launcher_t *launcher = errand->launcher;
    if (launcher->stopped)
        return;
    free(errand->command);
    errand->command = strv_join(argv, " ");
    log_verbose("running %s", errand->command);
    problem_t problem;
    if ((errand->agent = agent_start(argv, env, &handlers, errand, &problem)))
        launcher->agent_count++;
    else
        report(errand, problem.text);
}

void launcher_run(launcher_t *launcher, uint32_t daemon, const strv_t *argv)
{
    errand_t *child = &launcher->children[daemon - launcher->first_child];
    run_agent(child, argv, launcher->env);
    bytes_t *invitation = invitation_create(launcher->fleet, &launcher->endpoints, daemon, 1);
    if (child->agent)
        agent_send(child->agent, invitation);
    bytes_unref(invitation);
}

void launcher_run_central(launcher_t *launcher, const uint32_t *daemons, size_t count,
                          const strv_t *argv)
{
    errand_t *errand = NEW(errand_t);
    *errand = (errand_t){.launcher = launcher,
                         .daemon = DAEMON_ALL,
                         .state = STARTING,
                         .daemons = xmemdup(daemons, count * sizeof *daemons),
                         .daemon_count = count};
    DL_APPEND(launcher->central, errand);
    run_agent(errand, argv, &launcher->central_env);
    for (size_t i = 0; errand->agent && i < launcher->invitation_count; i++)
        agent_send(errand->agent, launcher->invitations[i]);
}

void launcher_note_up(launcher_t *launcher, uint32_t daemon)
{
    if (launcher->is_up)
        launcher->is_up[daemon] = true;
}

const strv_t *launcher_carried_env(const launcher_t *launcher)
{
    return &launcher->central_env;
}

static void start_centrally(launcher_t *launcher)
{
    launcher->is_up = NEW_ARRAY(bool, launcher->fleet->tree.size);
    for (size_t i = 0; i < launcher->env->count; i++)
        if (launcher->module->passes_on(launcher->env, launcher->env->items[i]))
            strv_add(&launcher->central_env, launcher->env->items[i]);
    launcher->module->start(launcher, launcher->fleet, launcher->env, DAEMON_ALL);
}

void launcher_pass_on(launcher_t *launcher, bytes_t *invitation)
{
    *APPEND(launcher->invitations, launcher->invitation_count) = bytes_ref(invitation);
    for (errand_t *errand = launcher->central; errand; errand = errand->next)
        if (errand->agent)
            agent_send(errand->agent, invitation);
}

static void report_lateness(errand_t *errand)
{
    char *what = xasprintf("no answer within %g s (plm_launch_timeout)%s%s",
                           param_seconds("plm_launch_timeout"), errand->last_failure ? ": " : "",
                           errand->last_failure ? errand->last_failure : "");
    report(errand, what);
    free(what);
}

static void on_deadline(void *context)
{
    launcher_t *launcher = context;
    if (launcher->lobby) {
        problem_t problem;
        char *state = lobby_describe(launcher->lobby);
        problem_set(&problem, STATUS_RUNTIME, "%s within %g s (plm_launch_timeout)", state,
                    param_seconds("plm_launch_timeout"));
        free(state);
        launcher_fail(launcher, DAEMON_ALL, &problem);
        return;
    }
    for (errand_t *errand = launcher->central; errand; errand = errand->next)
        if (is_incomplete(errand))
            report_lateness(errand);
    for (uint32_t i = 0; !launcher->central && i < launcher->child_count; i++)
        if (launcher->children[i].state < UP)
            report_lateness(&launcher->children[i]);
}

static bool prepare(launcher_t *launcher, problem_t *problem)
{
    static const door_handlers_t handlers = {expects, on_admitted};
    if (launcher->self == DAEMON_HEAD || launcher->fleet->style == PLM_TREE) {
        component_t *component = component_find("plm", launcher->fleet->plm, problem);
        if (!component || !(launcher->module = component_load(component, problem)))
            return false;
    }
    int fd = network_listen(&launcher->endpoints, problem);
    if (fd < 0)
        return false;
    launcher->door = door_open(fd, &launcher->fleet->secret, &handlers, launcher);
    return true;
}

static void on_beginning(void *context)
{
    launcher_t *launcher = context;
    problem_t problem;
    if (!prepare(launcher, &problem)) {
        launcher_fail(launcher, DAEMON_ALL, &problem);
        return;
    }
    bool head_keeps_time = launcher->fleet->style == PLM_CENTRAL && launcher->self != DAEMON_HEAD;
    if (param_seconds("plm_launch_timeout") > 0 && !head_keeps_time)
        timer_set(launcher->deadline, param_seconds("plm_launch_timeout"));
    if (launcher->fleet->style == PLM_TREE) {
        start_more(launcher);
    } else if (launcher->fleet->style == PLM_EXTERNAL) {
        launcher->lobby = lobby_create(launcher->fleet, welcome, launcher);
    } else {
        bytes_t *invitation = invitation_create(launcher->fleet, &launcher->endpoints,
                                                launcher->first_child, launcher->child_count);
        launcher->handlers->invites(launcher->context, invitation);
        bytes_unref(invitation);
        if (launcher->self == DAEMON_HEAD)
            start_centrally(launcher);
    }
}

launcher_t *launcher_create(fleet_t *fleet, uint32_t self, const strv_t *env,
                            const launcher_handlers_t *handlers, void *context)
{
    launcher_t *launcher = NEW(launcher_t);
    *launcher = (launcher_t){.fleet = fleet,
                             .self = self,
                             .env = env,
                             .handlers = handlers,
                             .context = context,
                             .first_child = tree_first_child(fleet->tree, self),
                             .child_count = tree_child_count(fleet->tree, self),
                             .beginning = watch_timer(on_beginning, launcher),
                             .deadline = watch_timer(on_deadline, launcher)};
    launcher->children = NEW_ARRAY(errand_t, launcher->child_count);
    for (uint32_t i = 0; i < launcher->child_count; i++)
        launcher->children[i] =
            (errand_t){.launcher = launcher, .daemon = launcher->first_child + i};
    if (launcher->child_count > 0)
        timer_set(launcher->beginning, 0);
    return launcher;
}

/* An agent may be the daemon itself, which needs the time to end its ranks. */
static void stop_agent(errand_t *errand)
{
    if (errand && errand->agent)
        agent_stop(errand->agent,
                   errand->state == UP ? param_seconds("odls_base_sigkill_timeout") + 1 : 1);
    if (errand)
        errand->state = FAILED;
}

void launcher_abandon(launcher_t *launcher, uint32_t daemon)
{
    stop_agent(find_child(launcher, daemon));
}

void launcher_stop(launcher_t *launcher, bool all)
{
    launcher->stopped = true;
    timer_cancel(launcher->beginning);
    timer_cancel(launcher->deadline);
    close_door(launcher);
    lobby_destroy(launcher->lobby);
    launcher->lobby = NULL;
    for (uint32_t i = 0; i < launcher->child_count; i++)
        if (all || launcher->children[i].state != UP)
            stop_agent(&launcher->children[i]);
    for (errand_t *errand = launcher->central; errand; errand = errand->next) {
        if (errand->agent) /* daemons that are still waiting for their invitation then give up */
            agent_close_input(errand->agent);
        if (all || launcher->arrived == 0)
            stop_agent(errand);
    }
}

bool launcher_has_agents(const launcher_t *launcher)
{
    return launcher->agent_count > 0;
}
