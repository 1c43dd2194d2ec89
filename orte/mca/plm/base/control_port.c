#include "orte/mca/plm/base/control_port.h"

#include "opal/util/idset.h"
#include "opal/util/log.h"
#include "orte/net/network.h"

struct control_port {
    loop_t *loop;
    const fleet_t *fleet;
    const listener_handlers_t *handlers;
    void *context;

    listener_t *listener; /* or NULL */
    strv_t endpoints;
    bool is_named, is_launching;
    idset_t expected; /* the daemons that may reconnect */
};

control_port_t *control_port_create(loop_t *loop, const fleet_t *fleet,
                                    const listener_handlers_t *handlers, void *context)
{
    control_port_t *port = NEW(control_port_t);
    *port =
        (control_port_t){.loop = loop, .fleet = fleet, .handlers = handlers, .context = context};
    return port;
}

void control_port_destroy(control_port_t *port)
{
    listener_destroy(port->listener);
    strv_clear(&port->endpoints);
    idset_clear(&port->expected);
    free(port);
}

static bool listen_on(control_port_t *port, uint16_t number, problem_t *problem)
{
    port->is_named = number != 0;
    port->listener = listener_create(port->loop, number, &port->endpoints, port->fleet,
                                     port->handlers, port->context, problem);
    return port->listener != NULL;
}

/* PORT may be meant for another program, so any free port will do if that one is taken. The
 * exceptions are a port that the user has set for us, and one that other daemons know already. */
static bool open_port(control_port_t *port, bool is_known, problem_t *problem)
{
    const fleet_params_t *params = &port->fleet->params;
    uint16_t named = 0;
    strv_clear(&port->endpoints);
    if (!network_check_settings(params, &named, problem))
        return false;
    if (listen_on(port, named, problem))
        return true;
    if (named == 0 || is_known || params->oob_tcp_port != 0 || *params->oob_tcp_advertise)
        return false;
    log_verbose("%s", problem->text);
    return listen_on(port, 0, problem);
}

static void release_if_idle(control_port_t *port)
{
    if (!port->is_named || port->is_launching || port->expected.count > 0)
        return;
    listener_destroy(port->listener);
    port->listener = NULL;
}

bool control_port_begin_launch(control_port_t *port, bool is_dialled_unasked, problem_t *problem)
{
    port->is_launching = true;
    return open_port(port, is_dialled_unasked, problem);
}

void control_port_end_launch(control_port_t *port)
{
    port->is_launching = false;
    release_if_idle(port);
}

const strv_t *control_port_endpoints(const control_port_t *port)
{
    return &port->endpoints;
}

void control_port_expect(control_port_t *port, uint32_t daemon)
{
    idset_remove(&port->expected, daemon);
    idset_add(&port->expected, daemon);
    problem_t problem;
    if (!port->listener && !open_port(port, port->is_named, &problem))
        log_verbose("%s", problem.text);
}

void control_port_stop_expecting(control_port_t *port, uint32_t daemon)
{
    idset_remove(&port->expected, daemon);
    release_if_idle(port);
}
