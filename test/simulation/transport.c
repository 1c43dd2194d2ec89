/* Stands in for UCX. Its messages overtake each other, and a host's can all go missing for a while.
 */
#include "test/simulation/world.h"

struct packet {
    platform_t *to;
    bytes_t *bytes;
    watch_t *arrival;
    struct packet *prev, *next;
};

static void packet_destroy(packet_t *packet)
{
    DL_DELETE(packet->to->packets, packet);
    bytes_unref(packet->bytes);
    watch_destroy(packet->arrival);
    free(packet);
}

void transport_drop_packets(platform_t *host)
{
    packet_t *packet, *next;
    DL_FOREACH_SAFE (host->packets, packet, next)
        packet_destroy(packet);
    watch_destroy(host->opener);
    host->opener = NULL;
}

static void on_arrival(void *context)
{
    packet_t *packet = context;
    const transport_host_t *transport = packet->to->transport;
    transport->arrived(transport->context, span_of(packet->bytes));
    packet_destroy(packet);
}

static void on_open(void *context)
{
    static const opening_t open = {.address = {.owner = NULL,
                                               .data = (const uint8_t *) "here",
                                               .size = 4},
                                   .detail = "a cable"},
                           absent = {.detail = "this host has none"};
    platform_t *host = context;
    route_t route = host->routes_opened++ ? ROUTE_TCP : ROUTE_RDMA;
    bool has_it = route == ROUTE_TCP || host->self % 4 != 3;
    if (host->routes_opened < host->routes_asked)
        timer_set(host->opener, timeline_delay(host->clock.timeline));
    host->transport->opened(host->transport->context, route, has_it ? &open : &absent);
}

/* RDMA is always asked for first. One host in four lacks it. */
static void open_route(const transport_host_t *transport, route_t route)
{
    platform_t *host = transport->instance;
    host->transport = transport;
    host->routes_asked++;
    if (!host->opener)
        host->opener = watch_timer(host->clock.loop, on_open, host);
    timer_set(host->opener, timeline_delay(host->clock.timeline));
}

static void allow_peer(const transport_host_t *transport, route_t route, span_t address)
{
}

static void connect_peer(const transport_host_t *transport, route_t route, uint32_t peer,
                         span_t address)
{
}

static void disconnect_peer(const transport_host_t *transport, uint32_t peer, bool is_drained)
{
}

static void send_to_peer(const transport_host_t *transport, uint32_t peer, span_t head, span_t body)
{
    platform_t *from = transport->instance, *to = &from->world->hosts[peer];
    double now = loop_now(from->clock.loop);
    if (from->state != HOST_RUNNING || to->state != HOST_RUNNING ||
        now < MAX(from->transport_down_until, to->transport_down_until) || host_is_cut_off(from) ||
        host_is_cut_off(to))
        return;
    packer_t whole = {0};
    pack_raw(&whole, head.data, head.size);
    pack_raw(&whole, body.data, body.size);
    packet_t *packet = NEW(packet_t);
    *packet = (packet_t){.to = to,
                         .bytes = packer_finish(&whole),
                         .arrival = watch_timer(to->clock.loop, on_arrival, packet)};
    from->sent += packet->bytes->size;
    DL_APPEND(to->packets, packet);
    timer_set(packet->arrival, timeline_delay(to->clock.timeline));
}

transport_choice_t platform_choose_transport(platform_t *platform, problem_t *problem)
{
    static const transport_module_t module = {.open = open_route,
                                              .allow = allow_peer,
                                              .connect = connect_peer,
                                              .disconnect = disconnect_peer,
                                              .send = send_to_peer};
    return (transport_choice_t){.name = "simulated",
                                .module = platform->fleet->only_relays ? NULL : &module,
                                .instance = platform,
                                .may_relay = true};
}
