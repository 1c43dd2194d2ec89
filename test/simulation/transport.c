/* Stands in for UCX. Its messages overtake each other, and a host's can all go missing. */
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
}

static void on_arrival(void *context)
{
    packet_t *packet = context;
    const transport_host_t *transport = packet->to->transport;
    transport->arrived(transport->context, span_of(packet->bytes));
    packet_destroy(packet);
}

static bool open_transport(const transport_host_t *transport, span_t *address, problem_t *problem)
{
    ((platform_t *) transport->instance)->transport = transport;
    *address = span_of_text("here");
    return true;
}

static void connect_peer(const transport_host_t *transport, uint32_t peer, span_t address)
{
}

static void disconnect_peer(const transport_host_t *transport, uint32_t peer)
{
}

static void send_to_peer(const transport_host_t *transport, uint32_t peer, span_t head, span_t body)
{
    platform_t *from = transport->instance, *to = &from->world->hosts[peer];
    if (from->state != HOST_RUNNING || to->state != HOST_RUNNING || from->transport_is_down ||
        to->transport_is_down || host_is_cut_off(from) || host_is_cut_off(to))
        return;
    packer_t whole = {0};
    pack_raw(&whole, head.data, head.size);
    pack_raw(&whole, body.data, body.size);
    packet_t *packet = NEW(packet_t);
    *packet = (packet_t){to, packer_finish(&whole),
                         .arrival = watch_timer(to->clock.loop, on_arrival, packet)};
    from->sent += packet->bytes->size;
    DL_APPEND(to->packets, packet);
    timer_set(packet->arrival, timeline_delay(to->clock.timeline));
}

transport_choice_t platform_choose_transport(platform_t *platform, problem_t *problem)
{
    static const transport_module_t module = {open_transport, connect_peer, disconnect_peer,
                                              send_to_peer};
    return (transport_choice_t){"simulated", platform->fleet->settings.only_relays ? NULL : &module,
                                platform, .may_relay = true};
}
