#include "orte/sim/network.h"

#include "opal/util/containers.h"

/* When each direction is next free. */
typedef struct {
    double out, in;
} port_t;

typedef struct {
    uint64_t ends;
    double open_at;
    UT_hash_handle hh;
} pair_t;

struct network {
    const network_model_t *model;
    port_t *daemons, *switches;
    pair_t *links;
};

network_t *network_create(const network_model_t *model, uint32_t daemons)
{
    network_t *network = NEW(network_t);
    *network = (network_t){
        .model = model,
        .daemons = NEW_ARRAY(port_t, daemons),
        .switches = NEW_ARRAY(port_t, model->switch_size ? daemons / model->switch_size + 1 : 0)};
    for (uint32_t i = 0; i < daemons; i++)
        network->daemons[i].out = network->daemons[i].in = -model->burst / model->bandwidth;
    return network;
}

void network_destroy(network_t *network)
{
    HASH_DESTROY(network->links, free);
    free(network->daemons);
    free(network->switches);
    free(network);
}

static double open_link(network_t *network, const transit_t *transit, double now)
{
    uint64_t ends =
        (uint64_t) MIN(transit->from, transit->to) << 32 | MAX(transit->from, transit->to);
    pair_t *pair;
    HASH_FIND(hh, network->links, &ends, sizeof ends, pair);
    if (!pair) {
        pair = xmemdup(&(pair_t){.ends = ends, .open_at = now + network->model->connect},
                       sizeof *pair);
        HASH_ADD(hh, network->links, ends, sizeof ends, pair);
    }
    return MAX(now, pair->open_at);
}

/* A message cannot leave a port before it has left the one before. */
static double hold(double *free_at, transit_t *transit, double now, double length, double credit)
{
    double begin = MAX(now - credit, *free_at);
    *free_at = begin + length;
    transit->begin = MAX(begin, now);
    transit->end = MAX(MAX(transit->end, *free_at), now);
    return transit->begin;
}

/* Beyond its window a TCP sender waits for acknowledgements, and those wait behind whatever is
 * queued in their direction. */
static double hold_daemon(network_t *network, uint32_t daemon, bool is_sender, transit_t *transit,
                          double now)
{
    const network_model_t *model = network->model;
    port_t *port = &network->daemons[daemon];
    double *own = is_sender ? &port->out : &port->in,
           *opposite = is_sender ? &port->in : &port->out;
    double credit = model->burst / model->bandwidth;
    double begin = hold(own, transit, now,
                        model->overhead + (double) transit->bytes / model->bandwidth, credit);
    if (model->window > 0 && (double) transit->bytes > model->window)
        *opposite = MAX(*opposite, now - credit) +
                    ((double) transit->bytes - model->window) / model->bandwidth;
    return begin;
}

double network_advance(network_t *network, transit_t *transit, double now)
{
    const network_model_t *model = network->model;
    uint32_t size = model->switch_size;
    switch (transit->next++) {
    case HOP_LINK:
        return model->connect > 0 ? open_link(network, transit, now) : now;
    case HOP_SENDER:
        if (model->uplink == 0 || transit->from / size == transit->to / size)
            transit->next = HOP_RECEIVER;
        now = hold_daemon(network, transit->from, true, transit, now);
        transit->end += model->latency;
        return now + model->latency;
    case HOP_UPLINK:
        return hold(&network->switches[transit->from / size].out, transit, now,
                    (double) transit->bytes / model->uplink, 0);
    case HOP_DOWNLINK:
        return hold(&network->switches[transit->to / size].in, transit, now,
                    (double) transit->bytes / model->uplink, 0);
    default:
        hold_daemon(network, transit->to, false, transit, now);
        return transit->end;
    }
}
