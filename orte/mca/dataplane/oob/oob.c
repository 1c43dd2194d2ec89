/* Relays data plane messages over the control tree, which reaches every daemon already. */
#include <rollcall/mca.h>

#include "orte/mca/dataplane/base/transport.h"

static router_t *router;

static bool open_relay(const transport_host_t *host, span_t *address, problem_t *problem)
{
    router = host->router;
    return true;
}

static void send_relayed(uint32_t peer, span_t head, span_t body)
{
    packer_t message = message_begin(MSG_RELAY);
    pack_raw(&message, head.data, head.size);
    pack_raw(&message, body.data, body.size);
    router_send(router, peer, &message);
}

ROLLCALL_DESCRIPTOR = {
    ROLLCALL_COMPONENT("dataplane", "oob"),
    .priority = 10,
    .enabled = true,
    .description =
        "Relays collectives over the control tree; takes over any link that UCX cannot make",
};

ROLLCALL_MODULE(transport_module_t) = {.open = open_relay, .send = send_relayed};
