/* Sequence numbers and acknowledgements for each peer, above whichever route links.c has chosen. A
 * packet stays in `unacknowledged` until a stamp from the peer covers it or the peer is lost, and
 * transmit_again resends that list when the route changes. The receiver sorts packets into `ahead`,
 * delivers only the next number and drops repeats, so a packet may safely arrive by two routes.
 * read_stamp authenticates each stamp before a packet can change a peer's state. */
#include "orte/mca/dataplane/base/dataplane.h"

#include "opal/util/bounds.h"
#include "opal/util/containers.h"
#include "opal/util/log.h"
#include "orte/mca/dataplane/base/links.h"
#include "orte/mca/dataplane/base/payloads.h"

/* The first two multiply dataplane_link_timeout. */
enum { PATIENT_FACTOR = 5, DEMANDED_FACTOR = 10, SLOWEST_BYTES_PER_SECOND = 1 << 20 };

/* A sender keeps what is not acknowledged, so after this much it does not wait for the tick. */
enum { MOST_BYTES_UNACKNOWLEDGED = 2 << 20 };

typedef struct packet {
    uint64_t number;
    span_t header, body;
    struct packet *prev, *next;
} packet_t;

typedef struct {
    uint32_t daemon;
    bool is_gone;
    packet_t *unacknowledged;
    packet_t *ahead; /* arrived before their turn, in order */
    uint64_t sent, received, acknowledged;
    uint64_t bytes_in_flight, bytes_to_acknowledge;
    uint32_t idle_ticks;
    bool ends_in_copies; /* the last sent were copies; acks may be for another route's originals */
    UT_hash_handle hh;
} peer_t;

struct dataplane {
    overlay_t *overlay;
    const fleet_t *fleet;
    uint32_t self;
    const dataplane_handlers_t *handlers;
    void *context;
    dispatcher_t dispatcher;
    transport_host_t host;
    stamp_key_t key;
    payloads_t *payloads;
    transport_choice_t choice;
    problem_t not_loaded;
    routes_t *routes; /* NULL until first use, as is `links` */
    links_t *links;
    uint64_t carried[ROUTES];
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

static double link_timeout(const dataplane_t *plane)
{
    return plane->fleet->params.dataplane_link_timeout *
           (plane->choice.may_relay ? 1 : DEMANDED_FACTOR);
}

/* The head of a message. Caller unrefs. */
static bytes_t *stamp_packet(const dataplane_t *plane, peer_t *peer, stamp_kind_t kind,
                             const packet_t *packet)
{
    packer_t head = {0};
    stamp_pack(&head,
               &(stamp_t){.kind = kind,
                          .source = plane->self,
                          .destination = peer->daemon,
                          .number = packet->number,
                          .received = peer->received,
                          .size = packet->header.size + packet->body.size},
               &plane->key);
    pack_raw(&head, packet->header.data, packet->header.size);
    peer->acknowledged = peer->received;
    peer->bytes_to_acknowledge = 0;
    return packer_finish(&head);
}

/* Does nothing while there is no route. */
static void transmit(dataplane_t *plane, peer_t *peer, stamp_kind_t kind, const packet_t *packet)
{
    route_t route = links_route(plane->links, peer->daemon);
    if (route == NO_ROUTE_YET)
        return;
    bytes_t *head = stamp_packet(plane, peer, kind, packet);
    plane->carried[route] += kind == STAMP_DATA;
    if (route == ROUTE_RELAY)
        overlay_send(plane->overlay, peer->daemon,
                     &(message_t){.type = MSG_RELAY, .relay = {span_of(head), packet->body}});
    else
        plane->choice.module->send(&plane->host, peer->daemon, span_of(head), packet->body);
    bytes_unref(head);
}

/* What the links and routes call */

static void greet(void *context, uint32_t daemon, uint64_t attempt)
{
    dataplane_t *plane = context;
    bytes_t *head =
        stamp_packet(plane, peer_get(plane, daemon), STAMP_HELLO, &(packet_t){.number = attempt});
    plane->choice.module->send(&plane->host, daemon, span_of(head), (span_t){0});
    bytes_unref(head);
}

static void transmit_again(void *context, uint32_t daemon)
{
    dataplane_t *plane = context;
    peer_t *peer = peer_get(plane, daemon);
    peer->idle_ticks = 0;
    peer->acknowledged = 0;
    peer->ends_in_copies = peer->unacknowledged != NULL;
    for (const packet_t *packet = peer->unacknowledged; packet; packet = packet->next)
        transmit(plane, peer, STAMP_DATA, packet);
    keep_ticking(plane);
}

static bool is_drained(void *plane, uint32_t daemon)
{
    const peer_t *peer = peer_get(plane, daemon);
    return !peer->unacknowledged && !peer->ends_in_copies;
}

static void on_no_route(void *context, uint32_t daemon, const char *why)
{
    const dataplane_t *plane = context;
    const char *name = plane->choice.name ? plane->choice.name : "direct";
    problem_t problem;
    problem_set(&problem, STATUS_RUNTIME,
                "no %s link to %s: %s; allow relaying with --mca dataplane %s,oob", name,
                fleet_name(plane->fleet, daemon), why, name);
    plane->handlers->fault(plane->context, daemon, &problem);
}

static void on_rdma_blocked(void *context)
{
    const dataplane_t *plane = context;
    plane->handlers->warn(plane->context);
}

/* If the best route has failed, the next is opened before a message has to wait. */
static void on_route_changed(void *context, bool has_recovered)
{
    dataplane_t *plane = context;
    plane->handlers->warn(plane->context);
    routes_best(plane->routes);
    links_review(plane->links, has_recovered);
}

void dataplane_warm_up(dataplane_t *plane)
{
    static const links_handlers_t handlers = {.greet = greet,
                                              .rerouted = transmit_again,
                                              .is_drained = is_drained,
                                              .failed = on_no_route,
                                              .rdma_is_blocked = on_rdma_blocked};
    if (plane->links)
        return;
    plane->choice = plane->handlers->choose(plane->context, &plane->not_loaded);
    plane->host.instance = plane->choice.instance;
    plane->host.interface = plane->choice.interface;
    plane->routes = routes_create(&plane->choice, plane->not_loaded.text, &plane->host,
                                  PATIENT_FACTOR * link_timeout(plane), on_route_changed, plane);
    plane->links = links_create(plane->overlay, &plane->choice, &plane->host, plane->routes,
                                link_timeout(plane), &handlers, plane);
    routes_best(plane->routes);
}

/* Sending */

/* A frame whose head is too long for a transport's goes wholly in the body. Takes the frame. */
static packet_t *make_packet(frame_t frame, uint64_t number)
{
    packet_t *packet = NEW(packet_t);
    *packet = (packet_t){.number = number, .header = span_of(frame.head), .body = frame.tail};
    if (STAMP_BYTES + packet->header.size <= TRANSPORT_LONGEST_HEAD)
        return packet;
    packet->header = (span_t){0};
    packet->body = span_of(frame.tail.size > 0 ? bytes_join(span_of(frame.head), frame.tail)
                                               : bytes_ref(frame.head));
    frame_unref(frame);
    return packet;
}

void dataplane_send(dataplane_t *plane, uint32_t daemon, const message_t *message)
{
    peer_t *peer = peer_get(plane, daemon);
    if (peer->is_gone)
        return;
    dataplane_warm_up(plane);
    links_use(plane->links, daemon);
    frame_t frame = message_encode(message);
    if (plane->fleet->params.oob_seal_payloads)
        frame = payloads_seal(
            plane->payloads, frame,
            &(stamp_t){.source = plane->self, .destination = daemon, .number = peer->sent});
    packet_t *packet = make_packet(frame, peer->sent++);
    DL_APPEND(peer->unacknowledged, packet);
    peer->bytes_in_flight += packet->body.size;
    peer->ends_in_copies = false;
    transmit(plane, peer, STAMP_DATA, packet);
    keep_ticking(plane);
}

/* Receiving */

static void insert_by_number(peer_t *peer, packet_t *packet)
{
    packet_t *later = peer->ahead;
    while (later && later->number < packet->number)
        later = later->next;
    DL_PREPEND_ELEM(peer->ahead, later, packet);
}

static void report_damage(const dataplane_t *plane, const peer_t *peer)
{
    problem_t problem;
    problem_set(&problem, STATUS_RUNTIME, "a message from %s is damaged",
                fleet_name(plane->fleet, peer->daemon));
    plane->handlers->fault(plane->context, peer->daemon, &problem);
}

static void deliver(dataplane_t *plane, const peer_t *peer, span_t head, span_t tail)
{
    message_t message;
    bool is_all_body = head.size == 0;
    bool is_sound = message_decode(is_all_body ? tail : head, is_all_body ? head : tail,
                                   plane->fleet->size, &message);
    message.source = peer->daemon;
    if (!is_sound || !dispatch(&plane->dispatcher, &message))
        report_damage(plane, peer);
    message_release(&message);
}

static void take_data(dataplane_t *plane, peer_t *peer, uint64_t number, span_t head, span_t tail)
{
    packet_t *packet = NEW(packet_t);
    *packet = (packet_t){.number = number, .header = head, .body = tail};
    bytes_ref(head.owner);
    bytes_ref(tail.owner);
    insert_by_number(peer, packet);
    if (number < peer->received) /* its acknowledgement may have been lost */
        peer->acknowledged = 0;
    while ((packet = peer->ahead) && packet->number <= peer->received) {
        packet_t *taken = NULL; /* the handler may forget the peer */
        DL_DELETE(peer->ahead, packet);
        DL_APPEND(taken, packet);
        if (packet->number == peer->received) {
            peer->received++;
            peer->bytes_to_acknowledge += packet->body.size;
            deliver(plane, peer, packet->header, packet->body);
        }
        packet_remove(&taken, packet);
    }
    if (peer->bytes_to_acknowledge > MOST_BYTES_UNACKNOWLEDGED && !peer->is_gone)
        transmit(plane, peer, STAMP_ACK, &(packet_t){0});
    keep_ticking(plane);
}

/* Drops a packet whose seal is not genuine, and returns false. */
static bool open_data(dataplane_t *plane, peer_t *peer, const stamp_t *stamp, span_t head,
                      span_t tail)
{
    if (!plane->fleet->params.oob_seal_payloads) {
        take_data(plane, peer, stamp->number, head, tail);
        return true;
    }
    frame_t frame;
    bytes_t *joined = head.size > 0 && tail.size > 0 ? bytes_join(head, tail) : NULL;
    span_t whole = joined ? span_of(joined) : tail.size > 0 ? tail : head;
    bool is_genuine = payloads_open(plane->payloads, whole, stamp, &frame);
    if (is_genuine) {
        take_data(plane, peer, stamp->number, span_of(frame.head), frame.tail);
        frame_unref(frame);
    }
    bytes_unref(joined);
    return is_genuine;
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

/* A forged payload is dropped unacknowledged, so the sender gives up the direct link and resends by
 * another route. The relay is the last route, so a forgery there is reported as damage. */
static void take_packet(dataplane_t *plane, span_t head, span_t tail, bool was_relayed)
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
    if (stamp.kind == STAMP_HELLO) {
        links_take_hello(plane->links, stamp.source, stamp.number);
    } else if (stamp.kind == STAMP_DATA && !peer->is_gone) {
        links_use(plane->links, stamp.source);
        if (!open_data(plane, peer, &stamp, in.rest, tail) && was_relayed)
            report_damage(plane, peer);
    }
}

/* What the transport calls */

static void on_opened(void *context, route_t route, const opening_t *opening)
{
    routes_note_opened(((dataplane_t *) context)->routes, route, opening);
}

static void on_arrived(void *plane, span_t message)
{
    take_packet(plane, message, (span_t){0}, false);
}

static void on_broken(void *context, uint32_t daemon, const char *why)
{
    dataplane_t *plane = context;
    (peer_get(plane, daemon)->unacknowledged ? links_fail : links_fail_idle)(plane->links, daemon,
                                                                             why);
}

/* What comes over the control tree */

static void on_relay(void *plane, message_t *message)
{
    if (dataplane_is_gone(plane, message->source))
        return;
    dataplane_warm_up(plane);
    take_packet(plane, message->relay.head, message->relay.body, true);
}

static void on_link_offer(void *context, message_t *message)
{
    dataplane_t *plane = context;
    if (dataplane_is_gone(plane, message->source))
        return;
    dataplane_warm_up(plane);
    links_take_offer(plane->links, message->source, &message->offer);
}

/* Repeats what has gone by the control tree, and may not have arrived. */
static void on_rerouted(void *context, message_t *message)
{
    dataplane_t *plane = context;
    if (!plane->links)
        return;
    links_repeat_offers(plane->links);
    for (const peer_t *peer = plane->peers; peer; peer = peer->hh.next)
        if (!peer->is_gone && links_route(plane->links, peer->daemon) == ROUTE_RELAY)
            transmit_again(plane, peer->daemon);
}

static bool has_gone_quiet(const dataplane_t *plane, const peer_t *peer)
{
    return peer->idle_ticks * TICK_SECONDS >
           PATIENT_FACTOR * link_timeout(plane) + 2 * TICK_SECONDS +
               (double) peer->bytes_in_flight / SLOWEST_BYTES_PER_SECOND;
}

/* Acknowledgements ride on other messages; failing that, they go at the next tick. */
static void on_tick(void *context)
{
    dataplane_t *plane = context;
    payloads_forget(plane->payloads);
    for (peer_t *peer = plane->peers; peer; peer = peer->hh.next) {
        if (peer->acknowledged < peer->received && !peer->is_gone)
            transmit(plane, peer, STAMP_ACK, &(packet_t){0});
        if (!peer->unacknowledged || links_route(plane->links, peer->daemon) >= ROUTE_RELAY)
            continue;
        peer->idle_ticks++;
        if (has_gone_quiet(plane, peer))
            links_fail(plane->links, peer->daemon, "it has gone quiet");
        keep_ticking(plane);
    }
}

static void drop_packets(peer_t *peer)
{
    while (peer->unacknowledged)
        packet_remove(&peer->unacknowledged, peer->unacknowledged);
    while (peer->ahead)
        packet_remove(&peer->ahead, peer->ahead);
}

static void on_lost(void *context, message_t *message)
{
    dataplane_t *plane = context;
    peer_t *peer = peer_get(plane, message->lost);
    if (plane->links)
        links_forget(plane->links, message->lost);
    peer->is_gone = true;
    drop_packets(peer);
}

bool dataplane_is_gone(dataplane_t *plane, uint32_t daemon)
{
    return peer_get(plane, daemon)->is_gone;
}

/* Warnings, probes and counters */

strv_t dataplane_warnings(const dataplane_t *plane)
{
    strv_t lines = {0};
    for (route_t route = 0; plane->routes && route < ROUTE_RELAY; route++) {
        const opening_t *opening = routes_peek(plane->routes, route);
        if (opening && opening->warning)
            strv_addf(&lines, "%s; %s", opening->warning, opening->cure);
    }
    if (plane->links && links_rdma_is_blocked(plane->links))
        strv_add(&lines, "RDMA does not get through, so collectives use TCP; " BLOCKED_RDMA_CURE);
    return lines;
}

bool dataplane_probe_host(dataplane_t *plane, route_t *best, const opening_t *openings[ROUTES])
{
    dataplane_warm_up(plane);
    *best = routes_best(plane->routes);
    for (route_t route = 0; route < ROUTES; route++)
        openings[route] = route < ROUTE_RELAY ? routes_peek(plane->routes, route) : NULL;
    return *best == ROUTE_RELAY || openings[*best];
}

bool dataplane_probe_link(dataplane_t *plane, uint32_t daemon, link_state_t *state)
{
    dataplane_warm_up(plane);
    if (links_is_idle(plane->links, daemon))
        links_use(plane->links, daemon);
    *state = (link_state_t){MIN(links_route(plane->links, daemon), ROUTE_RELAY),
                            links_is_degraded(plane->links, daemon)};
    return links_is_settled(plane->links, daemon);
}

uint64_t dataplane_carried(const dataplane_t *plane, route_t route)
{
    return plane->carried[route];
}

dataplane_t *dataplane_create(overlay_t *overlay, const dataplane_handlers_t *handlers,
                              void *context)
{
    static const handler_t messages[] = {{MSG_RELAY, on_relay},
                                         {MSG_LINK_OFFER, on_link_offer},
                                         {MSG_REROUTED, on_rerouted},
                                         {MSG_LOST, on_lost},
                                         {0}};
    const fleet_t *fleet = overlay_fleet(overlay);
    dataplane_t *plane = NEW(dataplane_t);
    *plane = (dataplane_t){.overlay = overlay,
                           .fleet = fleet,
                           .self = overlay_self(overlay),
                           .handlers = handlers,
                           .context = context,
                           .host = {.context = plane,
                                    .loop = overlay_loop(overlay),
                                    .opened = on_opened,
                                    .admits = admits,
                                    .arrived = on_arrived,
                                    .broken = on_broken},
                           .key = stamp_key_derive(&fleet->key),
                           .payloads = payloads_create(&plane->key),
                           .ticker = watch_timer(overlay_loop(overlay), on_tick, plane)};
    overlay_listen(overlay, messages, plane);
    return plane;
}

void dataplane_listen(dataplane_t *plane, const handler_t *handlers, void *context)
{
    dispatcher_add(&plane->dispatcher, handlers, context);
}

void dataplane_destroy(dataplane_t *plane)
{
    links_destroy(plane->links);
    routes_destroy(plane->routes);
    payloads_destroy(plane->payloads);
    for (peer_t *peer = plane->peers; peer; peer = peer->hh.next)
        drop_packets(peer);
    HASH_DESTROY(plane->peers, free);
    watch_destroy(plane->ticker);
    dispatcher_clear(&plane->dispatcher);
    free(plane);
}
