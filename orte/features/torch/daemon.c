/* Names a free port. */
#include "orte/daemon/parts.h"
#include "orte/features/torch/torch.h"
#include "orte/hooks/hooks.h"
#include "orte/net/network.h"

static void find_port(void *context, asking_t asking, const void *question)
{
    const daemon_parts_t *daemon = context;
    const link_t *link = overlay_parent_link(daemon->overlay);
    free_ports_t ports = {0};
    free_port_t *found = APPEND(ports.items, ports.count);
    *found = (free_port_t){daemon->self, .port = network_find_free_port()};
    if (link)
        network_addresses_of(link_fd(link), &found->address, &found->parent_address);
    reducer_answer(asking, &ports);
}

static void *create(daemon_parts_t *daemon)
{
    reducer_respond(daemon->reducer, &port_question, find_port, daemon);
    return daemon;
}

DAEMON_HOOKS(torch, .create = create)
