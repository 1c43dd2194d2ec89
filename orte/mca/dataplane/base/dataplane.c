#include "orte/mca/dataplane/base/dataplane.h"

#include "opal/util/bounds.h"
#include "opal/util/log.h"
#include "orte/mca/dataplane/base/stamp.h"
#include "orte/mca/dataplane/base/transport.h"

/* Acknowledgements ride on other messages; failing that, they go at the next tick. Waiting is
 * counted in ticks too, so a job that was suspended does not find its links overdue. */
#define TICK_SECONDS 0.25
enum { QUIET_FACTOR = 5, DEMANDED_FACTOR = 10, SLOWEST_BYTES_PER_SECOND = 1 << 20 };

typedef struct packet {
    uint64_t number;
    span_t header, body;
    struct packet *prev, *next;
} packet_t;

typedef struct {
    uint32_t daemon;
    enum { NEW_PEER, OFFERED, GREETING, LINKED, BROKEN, RELAYED, GONE } state;
    bool heard_hello;
    packet_t *unacknowledged;
    packet_t *ahead; /* arrived before their turn, in order */
    uint64_t sent, received, acknowledged;
    uint64_t bytes_in_flight;
    uint32_t idle_ticks;
    UT_hash_handle hh;
} peer_t;

struct dataplane {
    overlay_t *overlay;
    const fleet_t *fleet;
    uint32_t self;
    const dataplane_handlers_t *handlers;
    void *context;
    transport_host_t host;
    stamp_key_t key;
    bool opened;
    const char *direct_name;
    const transport_module_t *direct; /* NULL if there is none that works */
    span_t address;
    bool may_relay;
    peer_t *peers;
    watch_t *ticker;
};

static peer_t *peer_get(dataplane_t *plane, uint32_t daemon)
{
    peer_t *peer;
    HASH_FIND(hh, plane->peers, &daemon, sizeof daemon, peer);
    if (!peer) {
        peer = NEW(peer_t);
        peer->daemon = daemon;
        HASH_ADD(hh, plane->peers, daemon, sizeof daemon, peer);
    }
    return peer;
}

static void packet_remove(packet_t **list, packet_t *packet)
{
    DL_DELETE(*list, packet);
    bytes_unref(packet->header.owner);
    bytes_unref(packet->body.owner);
    free(packet);
}

static void keep_ticking(dataplane_t *plane)
{
    if (!timer_is_set(plane->ticker))
        timer_set(plane->ticker, TICK_SECONDS);
}

static void transmit(dataplane_t *plane, peer_t *peer, stamp_kind_t kind, const packet_t *packet)
{
    span_t header = packet ? packet->header : (span_t){0},
           body = packet ? packet->body : (span_t){0};
    packer_t head = {0};
    stamp_pack(&head,
               &(stamp_t){kind, plane->self, peer->daemon, packet ? packet->number : 0,
                          peer->received, header.size + body.size},
               &plane->key);
    pack_raw(&head, header.data, header.size);
    peer->acknowledged = peer->received;
    bytes_t *bytes = packer_finish(&head);
    if (peer->state == RELAYED)
        overlay_send(plane->overlay, peer->daemon,
                     &(message_t){MSG_RELAY, .relay = {span_of(bytes), body}});
    else
        plane->direct->send(&plane->host, peer->daemon, span_of(bytes), body);
    bytes_unref(bytes);
}

static void transmit_waiting(dataplane_t *plane, peer_t *peer)
{
    for (const packet_t *packet = peer->unacknowledged; packet; packet = packet->next)
        transmit(plane, peer, STAMP_DATA, packet);
}

static void send_address(dataplane_t *plane, const peer_t *peer, span_t address)
{
    overlay_send(plane->overlay, peer->daemon, &(message_t){MSG_ADDRESS, .data = address});
}

static void hang_up(dataplane_t *plane, const peer_t *peer)
{
    if (peer->state == GREETING || peer->state == LINKED)
        plane->direct->disconnect(&plane->host, peer->daemon);
}

/* `why` is NULL if there was never a direct transport to try. */
static void fall_back(dataplane_t *plane, peer_t *peer, const char *why)
{
    const char *name = fleet_name(plane->fleet, peer->daemon);
    problem_t problem;
    problem_set(&problem, STATUS_RUNTIME,
                "no %s link to %s: %s; allow relaying with --mca dataplane %s,oob",
                plane->direct_name, name, why ? why : "it did not open", plane->direct_name);
    hang_up(plane, peer);
    peer->state = plane->may_relay ? RELAYED : GONE;
    if (peer->state == GONE) {
        plane->handlers->fault(plane->context, peer->daemon, &problem);
        return;
    }
    if (why)
        log_verbose("no %s link to %s (%s); relaying over the control tree", plane->direct_name,
                    name, why);
    transmit_waiting(plane, peer);
}

static void give_up_link(dataplane_t *plane, peer_t *peer, const char *why)
{
    if (peer->state == RELAYED || peer->state == GONE)
        return;
    send_address(plane, peer, (span_t){0});
    fall_back(plane, peer, why);
}

void dataplane_warm_up(dataplane_t *plane)
{
    if (plane->opened)
        return;
    plane->opened = true;
    problem_t problem = {0};
    transport_choice_t choice = plane->handlers->choose(plane->context, &problem);
    plane->direct_name = choice.name ? choice.name : "direct";
    plane->may_relay = choice.may_relay;
    plane->host.instance = choice.instance;
    if (choice.module && choice.module->open(&plane->host, &plane->address, &problem)) {
        plane->direct = choice.module;
    } else if (!plane->may_relay) {
        problem_set(&problem, STATUS_RUNTIME,
                    "the %s data plane was demanded, but %s; without --mca dataplane, collectives "
                    "are relayed",
                    plane->direct_name, problem.text);
        plane->handlers->fault(plane->context, DAEMON_ALL, &problem);
    } else if (problem.status) {
        log_verbose("%s; relaying over the control tree", problem.text);
    }
}

static void offer(dataplane_t *plane, peer_t *peer)
{
    dataplane_warm_up(plane);
    if (!plane->direct) {
        give_up_link(plane, peer, NULL);
        return;
    }
    send_address(plane, peer, plane->address);
    peer->state = OFFERED;
}

void dataplane_send(dataplane_t *plane, uint32_t daemon, const message_t *message)
{
    peer_t *peer = peer_get(plane, daemon);
    if (peer->state == NEW_PEER)
        offer(plane, peer);
    else if (peer->state == BROKEN)
        give_up_link(plane, peer, "it broke while idle");
    if (peer->state == GONE)
        return;
    frame_t frame = message_encode(message);
    packet_t *packet = NEW(packet_t);
    if (plane->fleet->settings.seals_payloads)
        frame =
            payload_seal(frame, &(stamp_t){.source = plane->self, daemon, peer->sent}, &plane->key);
    *packet = (packet_t){.number = peer->sent++, .header = span_of(frame.head), .body = frame.tail};
    DL_APPEND(peer->unacknowledged, packet);
    peer->bytes_in_flight += frame.tail.size;
    if (peer->state == LINKED || peer->state == RELAYED)
        transmit(plane, peer, STAMP_DATA, packet);
    keep_ticking(plane);
}

static void become_linked(dataplane_t *plane, peer_t *peer)
{
    log_verbose("%s link to %s is up", plane->direct_name, fleet_name(plane->fleet, peer->daemon));
    peer->state = LINKED;
    peer->idle_ticks = 0;
    transmit_waiting(plane, peer);
}

static void take_address(dataplane_t *plane, peer_t *peer, span_t address)
{
    if (address.size == 0 && peer->state < RELAYED) {
        dataplane_warm_up(plane);
        fall_back(plane, peer, plane->direct ? "the other end has none" : NULL);
    }
    if (peer->state == NEW_PEER)
        offer(plane, peer);
    if (peer->state != OFFERED)
        return;
    peer->state = GREETING;
    plane->direct->connect(&plane->host, peer->daemon, address);
    transmit(plane, peer, STAMP_HELLO, NULL);
    if (peer->heard_hello)
        become_linked(plane, peer);
    keep_ticking(plane);
}

/* The peer's hello shows that bytes get through. Should ours not, the lack of acknowledgements
 * will show that. A hello can overtake its sender's address. */
static void take_hello(dataplane_t *plane, peer_t *peer)
{
    if (peer->state == GREETING)
        become_linked(plane, peer);
    else
        peer->heard_hello = true;
}

static int by_number(const packet_t *a, const packet_t *b)
{
    return (a->number > b->number) - (a->number < b->number);
}

static void deliver(dataplane_t *plane, const peer_t *peer, span_t head, span_t tail)
{
    message_t message;
    if (message_decode(head, tail, plane->fleet->size, &message)) {
        message.source = peer->daemon;
        plane->handlers->deliver(plane->context, &message);
    } else {
        problem_t problem;
        problem_set(&problem, STATUS_RUNTIME, "a message from %s is damaged",
                    fleet_name(plane->fleet, peer->daemon));
        plane->handlers->fault(plane->context, peer->daemon, &problem);
    }
    message_release(&message);
}

static void take_data(dataplane_t *plane, peer_t *peer, uint64_t number, span_t head, span_t tail)
{
    packet_t *packet = NEW(packet_t);
    *packet = (packet_t){.number = number, .header = head, .body = tail};
    bytes_ref(head.owner);
    bytes_ref(tail.owner);
    DL_INSERT_INORDER(peer->ahead, packet, by_number);
    while ((packet = peer->ahead) && packet->number <= peer->received) {
        packet_t *taken = NULL; /* the handler may forget the peer */
        DL_DELETE(peer->ahead, packet);
        DL_APPEND(taken, packet);
        if (packet->number == peer->received) {
            peer->received++;
            deliver(plane, peer, packet->header, packet->body);
        }
        packet_remove(&taken, packet);
    }
    keep_ticking(plane);
}

/* A forgery is dropped. The link then seems quiet, and the true message comes by the tree. */
static void open_data(dataplane_t *plane, peer_t *peer, const stamp_t *stamp, span_t head,
                      span_t tail)
{
    if (!plane->fleet->settings.seals_payloads) {
        take_data(plane, peer, stamp->number, head, tail);
        return;
    }
    bytes_t *opened = payload_open(head, tail, stamp, &plane->key);
    if (opened)
        take_data(plane, peer, stamp->number, span_of(opened), (span_t){0});
    bytes_unref(opened);
}

static bool read_stamp(const dataplane_t *plane, unpacker_t *in, size_t more_bytes, stamp_t *stamp)
{
    return stamp_unpack(in, stamp, &plane->key) && stamp->destination == plane->self &&
           stamp->source < plane->fleet->size && stamp->size == in->rest.size + more_bytes &&
           stamp->size <= MAX_FRAME_BYTES;
}

static bool admits(void *context, span_t head, size_t body_size)
{
    return read_stamp(context, &(unpacker_t){.rest = head}, body_size, &(stamp_t){0});
}

static void take_packet(dataplane_t *plane, span_t head, span_t tail)
{
    unpacker_t in = {.rest = head};
    stamp_t stamp;
    if (!read_stamp(plane, &in, tail.size, &stamp))
        return;
    peer_t *peer = peer_get(plane, stamp.source);
    while (peer->unacknowledged && peer->unacknowledged->number < stamp.received) {
        peer->bytes_in_flight -= peer->unacknowledged->body.size;
        packet_remove(&peer->unacknowledged, peer->unacknowledged);
        peer->idle_ticks = 0;
    }
    if (stamp.kind == STAMP_DATA && peer->state != GONE)
        open_data(plane, peer, &stamp, in.rest, tail);
    else if (stamp.kind == STAMP_HELLO)
        take_hello(plane, peer);
}

static void on_arrived(void *plane, span_t message)
{
    take_packet(plane, message, (span_t){0});
}

static void on_broken(void *context, uint32_t daemon, const char *why)
{
    dataplane_t *plane = context;
    peer_t *peer = peer_get(plane, daemon);
    /* A peer that exits breaks its links too, so nothing is done until the link is needed. */
    if (peer->state == LINKED && !peer->unacknowledged) {
        hang_up(plane, peer);
        peer->state = BROKEN;
    } else {
        give_up_link(plane, peer, why);
    }
}

void dataplane_handle(dataplane_t *plane, const message_t *message)
{
    if (message->type == MSG_RELAY)
        take_packet(plane, message->relay.head, message->relay.body);
    else
        take_address(plane, peer_get(plane, message->source), message->data);
}

void dataplane_resend(dataplane_t *plane)
{
    for (peer_t *peer = plane->peers; peer; peer = peer->hh.next) {
        if (peer->state == OFFERED || peer->state == GREETING || peer->state == LINKED)
            send_address(plane, peer, plane->address);
        if (peer->state != RELAYED)
            continue;
        send_address(plane, peer, (span_t){0});
        transmit(plane, peer, STAMP_ACK, NULL);
        transmit_waiting(plane, peer);
    }
}

static bool is_overdue(const dataplane_t *plane, const peer_t *peer)
{
    double allowed = plane->fleet->settings.link_timeout * (plane->may_relay ? 1 : DEMANDED_FACTOR);
    if (peer->state == LINKED)
        allowed = QUIET_FACTOR * allowed + 2 * TICK_SECONDS +
                  (double) peer->bytes_in_flight / SLOWEST_BYTES_PER_SECOND;
    return peer->idle_ticks * TICK_SECONDS > allowed;
}

static void on_tick(void *context)
{
    dataplane_t *plane = context;
    for (peer_t *peer = plane->peers; peer; peer = peer->hh.next) {
        if (peer->acknowledged < peer->received &&
            (peer->state == LINKED || peer->state == RELAYED))
            transmit(plane, peer, STAMP_ACK, NULL);
        if (peer->state != GREETING && !(peer->state == LINKED && peer->unacknowledged))
            continue;
        peer->idle_ticks++;
        if (is_overdue(plane, peer))
            give_up_link(plane, peer,
                         peer->state == LINKED ? "it has gone quiet"
                                               : "no hello within dataplane_link_timeout");
        keep_ticking(plane);
    }
}

void dataplane_forget(dataplane_t *plane, uint32_t daemon)
{
    peer_t *peer = peer_get(plane, daemon);
    hang_up(plane, peer);
    peer->state = GONE;
    while (peer->unacknowledged)
        packet_remove(&peer->unacknowledged, peer->unacknowledged);
    while (peer->ahead)
        packet_remove(&peer->ahead, peer->ahead);
}

bool dataplane_is_gone(dataplane_t *plane, uint32_t daemon)
{
    return peer_get(plane, daemon)->state == GONE;
}

route_t dataplane_probe(dataplane_t *plane, uint32_t daemon)
{
    peer_t *peer = peer_get(plane, daemon);
    if (peer->state == NEW_PEER)
        offer(plane, peer);
    if (peer->state < RELAYED)
        return peer->state == LINKED || peer->state == BROKEN ? ROUTE_DIRECT : ROUTE_UNSETTLED;
    return plane->direct ? ROUTE_BLOCKED : ROUTE_NO_TRANSPORT;
}

dataplane_t *dataplane_create(overlay_t *overlay, const dataplane_handlers_t *handlers,
                              void *context)
{
    const fleet_t *fleet = overlay_fleet(overlay);
    dataplane_t *plane = NEW(dataplane_t);
    *plane =
        (dataplane_t){.overlay = overlay,
                      .fleet = fleet,
                      .self = overlay_self(overlay),
                      .handlers = handlers,
                      .context = context,
                      .host = {plane, overlay_loop(overlay), NULL, admits, on_arrived, on_broken},
                      .key = stamp_key_derive(&fleet->secret, &fleet->id),
                      .ticker = watch_timer(overlay_loop(overlay), on_tick, plane)};
    return plane;
}

void dataplane_destroy(dataplane_t *plane)
{
    for (const peer_t *peer = plane->peers; peer; peer = peer->hh.next)
        dataplane_forget(plane, peer->daemon);
    HASH_DESTROY(plane->peers, free);
    watch_destroy(plane->ticker);
    free(plane);
}
