#include "orte/mca/dataplane/base/dataplane.h"

#include "opal/mca/components.h"
#include "opal/mca/params.h"
#include "opal/util/bounds.h"
#include "opal/util/log.h"
#include "orte/mca/dataplane/base/stamp.h"
#include "orte/mca/dataplane/base/transport.h"

/* Acknowledgements ride on other messages; failing that, they go at the next tick. Waiting is
 * counted in ticks too, so a job that was suspended does not find its links overdue. */
#define TICK_SECONDS 0.25
enum { QUIET_FACTOR = 5, DEMANDED_FACTOR = 10, SLOWEST_BYTES_PER_SECOND = 1 << 20 };

typedef struct parcel {
    uint64_t number;
    bytes_t *header; /* outgoing only */
    span_t body;
    struct parcel *prev, *next;
} parcel_t;

typedef struct {
    uint32_t daemon;
    enum { NEW_PEER, OFFERED, GREETING, LINKED, BROKEN, RELAYED, GONE } state;
    bool heard_hello;
    parcel_t *unacknowledged;
    parcel_t *ahead; /* arrived before their turn, in order */
    uint64_t sent, received, acknowledged;
    uint64_t bytes_in_flight;
    uint32_t idle_ticks;
    UT_hash_handle hh;
} peer_t;

struct dataplane {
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
    component_t *relay_component; /* NULL if the user has ruled it out */
    const transport_module_t *relay;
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

static void parcel_remove(parcel_t **list, parcel_t *parcel)
{
    DL_DELETE(*list, parcel);
    bytes_unref(parcel->header);
    bytes_unref(parcel->body.owner);
    free(parcel);
}

static void keep_ticking(dataplane_t *plane)
{
    if (!timer_is_set(plane->ticker))
        timer_set(plane->ticker, TICK_SECONDS);
}

static void transmit(dataplane_t *plane, peer_t *peer, stamp_kind_t kind, const parcel_t *parcel)
{
    span_t header = span_of(parcel ? parcel->header : NULL),
           body = parcel ? parcel->body : (span_t){0};
    packer_t head = {0};
    stamp_pack(&head,
               &(stamp_t){kind, plane->self, peer->daemon, parcel ? parcel->number : 0,
                          peer->received, header.size + body.size},
               &plane->key);
    pack_raw(&head, header.data, header.size);
    peer->acknowledged = peer->received;
    bytes_t *bytes = packer_finish(&head);
    (peer->state == RELAYED ? plane->relay : plane->direct)
        ->send(peer->daemon, span_of(bytes), body);
    bytes_unref(bytes);
}

static void transmit_waiting(dataplane_t *plane, peer_t *peer)
{
    for (const parcel_t *parcel = peer->unacknowledged; parcel; parcel = parcel->next)
        transmit(plane, peer, STAMP_DATA, parcel);
}

static void send_address(dataplane_t *plane, const peer_t *peer, span_t address)
{
    packer_t message = message_begin(MSG_ADDRESS);
    pack_blob(&message, address.data, address.size);
    router_send(plane->host.router, peer->daemon, &message);
}

static void hang_up(dataplane_t *plane, const peer_t *peer)
{
    if (peer->state == GREETING || peer->state == LINKED)
        plane->direct->disconnect(peer->daemon);
}

static bool open_relay(dataplane_t *plane, problem_t *problem)
{
    if (plane->relay || !plane->relay_component)
        return plane->relay != NULL;
    const transport_module_t *relay = component_load(plane->relay_component, problem);
    if (relay && relay->open(&plane->host, &(span_t){0}, problem))
        plane->relay = relay;
    return plane->relay != NULL;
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
    peer->state = open_relay(plane, &problem) ? RELAYED : GONE;
    if (peer->state == GONE) {
        plane->handlers->fault(plane->context, &problem);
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

static bool open_direct(dataplane_t *plane, component_t *component, problem_t *problem)
{
    const transport_module_t *module = component_load(component, problem);
    plane->direct_name = component->descriptor.name;
    if (module && module->open(&plane->host, &plane->address, problem))
        plane->direct = module;
    return plane->direct != NULL;
}

void dataplane_warm_up(dataplane_t *plane)
{
    if (plane->opened)
        return;
    plane->opened = true;
    plane->handlers->opening(plane->context);
    problem_t problem = {0};
    selection_t selection;
    components_select("dataplane", &selection, &problem);
    for (size_t i = 0; i < selection.count; i++) {
        if (strcmp(selection.items[i]->descriptor.name, "oob") == 0)
            plane->relay_component = selection.items[i];
        else if (!plane->direct && !plane->relay_component)
            open_direct(plane, selection.items[i], &problem);
    }
    free(selection.items);
    if (!plane->direct && !plane->relay_component) {
        problem_set(&problem, STATUS_RUNTIME,
                    "the %s data plane was demanded, but %s; without --mca dataplane, collectives "
                    "are relayed",
                    plane->direct_name, problem.text);
        plane->handlers->fault(plane->context, &problem);
    } else if (!plane->direct && problem.status) {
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

void dataplane_send(dataplane_t *plane, uint32_t daemon, packer_t *header, span_t body)
{
    peer_t *peer = peer_get(plane, daemon);
    if (peer->state == NEW_PEER)
        offer(plane, peer);
    else if (peer->state == BROKEN)
        give_up_link(plane, peer, "it broke while idle");
    parcel_t *parcel = NEW(parcel_t);
    *parcel = (parcel_t){.number = peer->sent, .header = packer_finish(header), .body = body};
    bytes_ref(body.owner);
    DL_APPEND(peer->unacknowledged, parcel);
    bool too_large = body.size > MAX_FRAME_BYTES - STAMP_BYTES - DATAPLANE_LONGEST_HEADER;
    if (too_large) {
        problem_t problem;
        problem_set(&problem, STATUS_RUNTIME,
                    "a collective message of %zu MB is over the limit of %d MB", body.size >> 20,
                    MAX_FRAME_BYTES >> 20);
        plane->handlers->fault(plane->context, &problem);
    }
    if (too_large || peer->state == GONE) {
        parcel_remove(&peer->unacknowledged, parcel);
        return;
    }
    peer->sent++;
    peer->bytes_in_flight += body.size;
    if (peer->state == LINKED || peer->state == RELAYED)
        transmit(plane, peer, STAMP_DATA, parcel);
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
    plane->direct->connect(peer->daemon, address);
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

static int by_number(const parcel_t *a, const parcel_t *b)
{
    return (a->number > b->number) - (a->number < b->number);
}

static void take_data(dataplane_t *plane, peer_t *peer, uint64_t number, span_t message)
{
    parcel_t *parcel = NEW(parcel_t);
    *parcel = (parcel_t){.number = number, .body = message};
    bytes_ref(message.owner);
    DL_INSERT_INORDER(peer->ahead, parcel, by_number);
    while ((parcel = peer->ahead) && parcel->number <= peer->received) {
        bool is_repeat = parcel->number < peer->received;
        span_t body = {bytes_ref(parcel->body.owner), parcel->body.data, parcel->body.size};
        parcel_remove(&peer->ahead, parcel);
        peer->received += !is_repeat;
        if (!is_repeat)
            plane->handlers->deliver(plane->context, peer->daemon, body);
        bytes_unref(body.owner);
    }
    keep_ticking(plane);
}

static bool read_stamp(const dataplane_t *plane, unpacker_t *in, size_t more_bytes, stamp_t *stamp)
{
    return stamp_unpack(in, stamp, &plane->key) && stamp->destination == plane->self &&
           stamp->source < plane->fleet->tree.size && stamp->size == in->rest.size + more_bytes &&
           stamp->size <= MAX_FRAME_BYTES;
}

static bool admits(void *context, span_t head, size_t body_size)
{
    return read_stamp(context, &(unpacker_t){.rest = head}, body_size, &(stamp_t){0});
}

static void on_arrived(void *context, span_t message)
{
    dataplane_t *plane = context;
    unpacker_t in = {.rest = message};
    stamp_t stamp;
    if (!read_stamp(plane, &in, 0, &stamp))
        return;
    peer_t *peer = peer_get(plane, stamp.source);
    while (peer->unacknowledged && peer->unacknowledged->number < stamp.received) {
        peer->bytes_in_flight -= peer->unacknowledged->body.size;
        parcel_remove(&peer->unacknowledged, peer->unacknowledged);
        peer->idle_ticks = 0;
    }
    if (stamp.kind == STAMP_DATA && peer->state != GONE)
        take_data(plane, peer, stamp.number, in.rest);
    else if (stamp.kind == STAMP_HELLO)
        take_hello(plane, peer);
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

void dataplane_handle(dataplane_t *plane, message_t *message)
{
    if (message->type == MSG_RELAY)
        on_arrived(plane, message->body.rest);
    else
        take_address(plane, peer_get(plane, message->source), unpack_blob(&message->body));
}

static bool is_overdue(const dataplane_t *plane, const peer_t *peer)
{
    double allowed =
        param_seconds("dataplane_link_timeout") * (plane->relay_component ? 1 : DEMANDED_FACTOR);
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
        parcel_remove(&peer->unacknowledged, peer->unacknowledged);
    while (peer->ahead)
        parcel_remove(&peer->ahead, peer->ahead);
}

dataplane_t *dataplane_create(const fleet_t *fleet, uint32_t self, router_t *router,
                              const dataplane_handlers_t *handlers, void *context)
{
    dataplane_t *plane = NEW(dataplane_t);
    *plane = (dataplane_t){.fleet = fleet,
                           .self = self,
                           .handlers = handlers,
                           .context = context,
                           .host = {plane, router, fleet->tree.size, admits, on_arrived, on_broken},
                           .key = stamp_key_derive(&fleet->secret, &fleet->id),
                           .direct_name = "direct",
                           .ticker = watch_timer(on_tick, plane)};
    return plane;
}
