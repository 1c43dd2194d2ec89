/* Stands in for TCP: a daemon's control port, and dialling an ancestor's. */
#include "test/simulation/world.h"

struct listener {
    platform_t *host;
    const listener_handlers_t *handlers;
    void *context;
};

listener_t *listener_create(loop_t *loop, uint16_t port, strv_t *endpoints, const fleet_t *fleet,
                            const listener_handlers_t *handlers, void *context, problem_t *problem)
{
    platform_t *host = host_of_loop(loop);
    strv_add(endpoints, "simulated");
    return host->listener =
               xmemdup(&(listener_t){.host = host, .handlers = handlers, .context = context},
                       sizeof(listener_t));
}

void listener_destroy(listener_t *listener)
{
    if (listener)
        listener->host->listener = NULL;
    free(listener);
}

bool network_reaches(const platform_t *from, const platform_t *to)
{
    return !from->world->options.has_firewall && !host_is_cut_off(from) && !host_is_cut_off(to) &&
           !to->clock.is_frozen;
}

link_t *network_dial(platform_t *from, platform_t *to)
{
    const handshake_t claim = {.daemon = from->self,
                               .is_reconnecting = from->state == HOST_RUNNING};
    const listener_t *listener = to->listener;
    link_t *links[2];
    if (!network_reaches(from, to) || !listener ||
        !listener->handlers->expects(listener->context, &claim))
        return NULL;
    host_connect(from, to, links, true);
    listener->handlers->admitted(listener->context, &claim,
                                 fleet_name(&from->world->fleet, from->self), links[0]);
    return links[1];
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

static void on_dial_over(void *context)
{
    dialer_t dialer = *(dialer_t *) context;
    platform_cancel_dial(dialer.from, context);
    bool is_port_closed = network_reaches(dialer.from, dialer.to) && !dialer.to->listener;
    dialer.dialed(dialer.context, &(dial_result_t){.link = network_dial(dialer.from, dialer.to),
                                                   .is_port_closed = is_port_closed});
}

dialer_t *platform_dial(platform_t *platform, uint32_t ancestor, double seconds, dialed_fn *dialed,
                        void *context)
{
    dialer_t *dialer = NEW(dialer_t);
    *dialer = (dialer_t){.from = platform,
                         .to = &platform->world->hosts[ancestor],
                         .dialed = dialed,
                         .context = context,
                         .timer = watch_timer(platform->clock.loop, on_dial_over, dialer)};
    timer_set(dialer->timer, network_reaches(platform, dialer->to)
                                 ? timeline_delay(platform->clock.timeline)
                                 : seconds);
    return dialer;
}
