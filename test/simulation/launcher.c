/* Stands in for the launcher: each child's daemon comes up after a delay, unless its host refuses.
 * It is also what a daemon that reconnects dials. */
#include "test/simulation/world.h"

typedef struct {
    launcher_t *launcher;
    platform_t *host;
    enum { AGENT_STARTING, AGENT_RUNNING, AGENT_EXITING, AGENT_GONE } state;
    watch_t *timer;
} agent_t;

struct launcher {
    platform_t *host;
    const launcher_handlers_t *handlers;
    void *context;
    agent_t *agents;
    uint32_t first, count, alive;
};

static void bring_up(agent_t *agent)
{
    const launcher_t *launcher = agent->launcher;
    link_t *links[2];
    agent->state = AGENT_RUNNING;
    host_connect(agent->host, launcher->host, links);
    launcher->handlers->arrived(launcher->context, agent->host->self, links[0]);
    host_start(agent->host, links[1]);
}

static void on_timer(void *context)
{
    agent_t *agent = context;
    launcher_t *launcher = agent->launcher;
    if (agent->state == AGENT_STARTING && !agent->host->refuses_daemon) {
        bring_up(agent);
        return;
    }
    if (agent->host->state == HOST_KILLED && !host_is_cut_off(agent->host))
        launcher->handlers->news(launcher->context, agent->host->self, true, "it was killed");
    if (agent->state == AGENT_STARTING)
        launcher->handlers->failed(
            launcher->context,
            &(failure_t){FAILURE_NO_DAEMON, .host = agent->host->self, .detail = "it refuses"});
    agent->state = AGENT_GONE;
    launcher->alive--;
    launcher->handlers->agent_exited(launcher->context);
}

launcher_t *platform_launch_children(platform_t *platform, const launcher_handlers_t *handlers,
                                     void *context)
{
    tree_t tree = tree_of(platform->fleet);
    uint32_t count = tree_child_count(tree, platform->self);
    launcher_t *launcher = NEW(launcher_t);
    *launcher = (launcher_t){platform,
                             handlers,
                             context,
                             NEW_ARRAY(agent_t, count),
                             tree_first_child(tree, platform->self),
                             count,
                             count};
    for (uint32_t i = 0; i < count; i++) {
        agent_t *agent = &launcher->agents[i];
        *agent = (agent_t){launcher, &platform->world->hosts[launcher->first + i], AGENT_STARTING,
                           watch_timer(platform->clock.loop, on_timer, agent)};
        timer_set(agent->timer, timeline_delay(platform->clock.timeline));
    }
    return platform->launcher = launcher;
}

void launcher_destroy(launcher_t *launcher)
{
    for (uint32_t i = 0; i < launcher->count; i++)
        watch_destroy(launcher->agents[i].timer);
    free(launcher->agents);
    free(launcher);
}

void launcher_expect_return(launcher_t *launcher, uint32_t daemon)
{
}

void launcher_stop_expecting(launcher_t *launcher, uint32_t daemon)
{
}

void launcher_reconnect(launcher_t *launcher, uint32_t daemon)
{
}

struct dialer {
    platform_t *from, *to;
    dialed_fn *dialed;
    void *context;
    watch_t *timer;
};

void platform_cancel_dial(platform_t *platform, dialer_t *dialer)
{
    watch_destroy(dialer->timer);
    free(dialer);
}

static bool has_route(const dialer_t *dialer)
{
    return !host_is_cut_off(dialer->from) && !host_is_cut_off(dialer->to) &&
           !dialer->to->clock.is_frozen;
}

static void on_dial_over(void *context)
{
    dialer_t dialer = *(dialer_t *) context;
    platform_cancel_dial(dialer.from, context);
    link_t *links[2] = {0};
    if (has_route(&dialer) && dialer.to->state == HOST_RUNNING) {
        const launcher_t *launcher = dialer.to->launcher;
        host_connect(dialer.from, dialer.to, links);
        launcher->handlers->reconnected(launcher->context, dialer.from->self, links[0]);
    }
    dialer.dialed(dialer.context, &(dial_result_t){links[1], .is_port_closed = has_route(&dialer)});
}

dialer_t *platform_dial(platform_t *platform, uint32_t ancestor, double seconds, dialed_fn *dialed,
                        void *context)
{
    dialer_t *dialer = NEW(dialer_t);
    *dialer = (dialer_t){platform, &platform->world->hosts[ancestor], dialed, context,
                         watch_timer(platform->clock.loop, on_dial_over, dialer)};
    timer_set(dialer->timer,
              has_route(dialer) ? timeline_delay(platform->clock.timeline) : seconds);
    return dialer;
}

bool platform_agent_has_gone(const platform_t *platform)
{
    return platform->world->hosts[tree_parent(tree_of(platform->fleet), platform->self)].state !=
           HOST_RUNNING;
}

void launcher_abandon(launcher_t *launcher, uint32_t daemon)
{
    agent_t *agent = daemon - launcher->first < launcher->count
                         ? &launcher->agents[daemon - launcher->first]
                         : NULL;
    if (!agent || agent->state >= AGENT_EXITING)
        return;
    agent->state = AGENT_EXITING;
    timer_set(agent->timer, timeline_delay(launcher->host->clock.timeline));
}

void launcher_note_exit(launcher_t *launcher, uint32_t daemon)
{
    if (launcher)
        launcher_abandon(launcher, daemon);
}

void launcher_stop(launcher_t *launcher, bool all)
{
    for (uint32_t i = 0; i < launcher->count; i++)
        if (all || launcher->agents[i].state == AGENT_STARTING)
            launcher_abandon(launcher, launcher->first + i);
}

bool launcher_has_agents(const launcher_t *launcher)
{
    return launcher->alive > 0;
}

void launcher_pass_on(launcher_t *launcher, span_t invitation)
{
}

void launcher_note_up(launcher_t *launcher, uint32_t daemon)
{
}

const strv_t *launcher_carried_env(const launcher_t *launcher)
{
    static const strv_t none;
    return &none;
}
