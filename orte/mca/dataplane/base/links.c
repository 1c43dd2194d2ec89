/* One state machine for each peer; links.h describes the protocol.
 *
 * The two ends agree because the attempt's number only rises, and names the route (number modulo
 * ROUTES). An offer or hello with a lower number is ignored, and a higher number is always
 * followed, so lost, repeated and crossing offers do no harm. Each end lets the peer's address in
 * before it replies, and connects only after the peer's reply, so no connection meets a closed
 * filter.
 *
 * Relaying is not a state: it runs beside any attempt, until a link is up. */
#include "orte/mca/dataplane/base/links.h"

#include "opal/util/containers.h"
#include "opal/util/log.h"
#include "opal/util/machine.h"

#define LONGEST_PAUSE_SECONDS 60.0

enum {
    IDLE = 1 << 0,
    OPENING = 1 << 1,  /* this host's end of the route */
    OFFERED = 1 << 2,  /* the peer's address has not come */
    REPLIED = 1 << 3,  /* the peer may connect, but has not said that we may */
    GREETING = 1 << 4, /* we have connected, and the peer's hello has not come */
    LINKED = 1 << 5,
    RESTING = 1 << 6, /* no direct route is left to try */
    GONE = 1 << 7,
    TRYING = OPENING | OFFERED | REPLIED | GREETING,
    ON_ROUTE = REPLIED | GREETING | LINKED, /* both ends have the route, so it can fail */
};

enum {
    ROUND_DUE = 1 << 0, /* a round tries each route once */
    ROUTE_OPEN = 1 << 1,
    ROUTES_EXHAUSTED = 1 << 2,
    OFFER_HEARD = 1 << 3,
    REPLY_HEARD = 1 << 4,
    HELLO_HEARD = 1 << 5,
    BROKEN_IDLE = 1 << 6,
    FAILED = 1 << 7,
    PEER_MOVED_ON = 1 << 8, /* to a higher attempt */
    FORGOTTEN = 1 << 9,
};

typedef struct {
    links_t *all;
    uint32_t daemon;
    machine_t life;
    uint64_t attempt;
    link_offer_t theirs; /* the peer's latest offer, with a reference to its address */
    bool is_connected;
    bool is_relaying;
    bool is_degraded;   /* a route has failed in this round */
    bool has_lost_rdma; /* and RDMA was that route */
    const char *why;    /* the reason why the last attempt failed */
    uint32_t ticks_waiting, ticks_greeting;
    double pause, failed_at;
    UT_hash_handle hh;
} data_link_t;

struct links {
    overlay_t *overlay;
    const transport_choice_t *choice;
    const transport_host_t *host;
    routes_t *routes;
    double timeout;
    const links_handlers_t *handlers;
    void *context;
    data_link_t *table;
    watch_t *ticker;
};

static route_t route_of(const data_link_t *link)
{
    return link->attempt % ROUTES;
}

static const char *name_of(const data_link_t *link)
{
    return fleet_name(overlay_fleet(link->all->overlay), link->daemon);
}

static void keep_ticking(links_t *links)
{
    if (!timer_is_set(links->ticker))
        timer_set(links->ticker, TICK_SECONDS);
}

static void send_offer(const data_link_t *link)
{
    const links_t *links = link->all;
    link_offer_t offer = {.attempt = link->attempt,
                          .is_reply = !machine_is_in(&link->life, OFFERED)};
    if (route_of(link) != ROUTE_RELAY)
        offer.address = routes_peek(links->routes, route_of(link))->address;
    overlay_send(links->overlay, link->daemon,
                 &(message_t){.type = MSG_LINK_OFFER, .offer = offer});
}

static void start_relaying(data_link_t *link)
{
    if (link->is_relaying || !link->all->choice->may_relay)
        return;
    if (link->all->choice->name)
        log_verbose("no %s link to %s (%s); relaying over the control tree",
                    link->all->choice->name, name_of(link), link->why);
    link->is_relaying = true;
    link->all->handlers->rerouted(link->all->context, link->daemon);
}

static bool is_drained(const data_link_t *link)
{
    return link->all->handlers->is_drained(link->all->context, link->daemon);
}

static void hang_up(void *context)
{
    data_link_t *link = context;
    if (link->is_connected)
        link->all->choice->module->disconnect(link->all->host, link->daemon, is_drained(link));
    link->is_connected = false;
}

/* Moves on to the first route that has not failed on this host. */
static void pick_route(data_link_t *link)
{
    for (; route_of(link) != ROUTE_RELAY; link->attempt++) {
        const opening_t *own = routes_get(link->all->routes, route_of(link));
        if (own && own->address.size > 0)
            machine_raise(&link->life, ROUTE_OPEN);
        if (!own || own->address.size > 0)
            return;
        link->why = own->detail;
    }
    machine_raise(&link->life, ROUTES_EXHAUSTED);
}

static void begin_attempt(data_link_t *link, uint64_t attempt, const char *why)
{
    if (attempt / ROUTES > link->attempt / ROUTES) {
        link->is_degraded = link->has_lost_rdma = false;
        link->ticks_waiting = 0;
    }
    link->attempt = attempt;
    link->why = why;
    hang_up(link);
    keep_ticking(link->all);
    pick_route(link);
}

static void hear_their_offer(data_link_t *link)
{
    machine_raise(&link->life, link->theirs.is_reply ? REPLY_HEARD : OFFER_HEARD);
}

static void make_offer(void *context)
{
    data_link_t *link = context;
    link->ticks_greeting = 0;
    if (link->theirs.attempt == link->attempt)
        hear_their_offer(link);
    else
        send_offer(link);
}

static void allow(const data_link_t *link)
{
    link->all->choice->module->allow(link->all->host, route_of(link), link->theirs.address);
    keep_ticking(link->all);
}

static void reply(void *link)
{
    allow(link);
    send_offer(link);
}

static void connect_and_greet(void *context)
{
    data_link_t *link = context;
    const links_t *links = link->all;
    links->choice->module->connect(links->host, route_of(link), link->daemon, link->theirs.address);
    link->is_connected = true;
    links->handlers->greet(links->context, link->daemon, link->attempt);
}

static void allow_and_greet(void *link)
{
    allow(link);
    connect_and_greet(link);
}

/* The peer's hello shows that bytes get through. If our own hello does not, the lack of
 * acknowledgements will show that. */
static void use_link(void *context)
{
    data_link_t *link = context;
    const links_t *links = link->all;
    if (!link->is_connected)
        connect_and_greet(link);
    log_verbose("%s link to %s is up, over %s", links->choice->name, name_of(link),
                route_name(route_of(link)));
    link->is_relaying = false;
    links->handlers->rerouted(links->context, link->daemon);
    if (link->has_lost_rdma)
        links->handlers->rdma_is_blocked(links->context);
}

/* The failure is reported first, as the peer's report would not have the reason. */
static void rest(void *context)
{
    data_link_t *link = context;
    if (!link->all->choice->may_relay)
        link->all->handlers->failed(link->all->context, link->daemon, link->why);
    send_offer(link);
    start_relaying(link);
}

static double now(const data_link_t *link)
{
    return loop_now(overlay_loop(link->all->overlay));
}

/* The pause before the next round doubles with each failed round. It starts afresh only after a
 * long time without a failure, so a link that keeps coming up and failing is tried ever more
 * rarely. */
static void note_failure(data_link_t *link)
{
    bool is_recurring = now(link) - link->failed_at < link->pause + LONGEST_PAUSE_SECONDS;
    if (!link->is_degraded)
        link->pause = link->pause > 0 && is_recurring
                          ? MIN(2 * link->pause, LONGEST_PAUSE_SECONDS)
                          : overlay_fleet(link->all->overlay)->params.dataplane_link_timeout;
    link->failed_at = now(link);
    link->is_degraded = true;
    link->has_lost_rdma |= route_of(link) == ROUTE_RDMA;
}

static void begin_round(void *context)
{
    data_link_t *link = context;
    begin_attempt(link, (link->attempt / ROUTES + 1) * ROUTES, "a better route is being tried");
}

static void relay_for_round(void *link)
{
    begin_round(link);
    start_relaying(link);
}

static void try_next_route(void *context)
{
    data_link_t *link = context;
    note_failure(link);
    begin_attempt(link, link->attempt + 1, link->why);
    start_relaying(link);
}

static void follow_failure(void *context)
{
    data_link_t *link = context;
    note_failure(link);
    begin_attempt(link, link->theirs.attempt, "the other end gave it up");
    start_relaying(link);
}

static void follow_peer(void *context)
{
    data_link_t *link = context;
    begin_attempt(link, link->theirs.attempt, "the other end has none");
}

/* clang-format off */
static const transition_t life[] = {
    {IDLE | RESTING,     ROUND_DUE,            begin_round,       OPENING},
    {LINKED,             ROUND_DUE,            relay_for_round,   OPENING},
    {OPENING,            ROUTE_OPEN,           make_offer,        OFFERED},
    {OPENING,            ROUTES_EXHAUSTED,     rest,              RESTING},
    {OFFERED,            OFFER_HEARD,          reply,             REPLIED},
    {OFFERED,            REPLY_HEARD,          allow_and_greet,   GREETING},
    {REPLIED,            REPLY_HEARD,          connect_and_greet, GREETING},
    {REPLIED | GREETING, HELLO_HEARD,          use_link,          LINKED},
    {LINKED,             BROKEN_IDLE,          hang_up,           IDLE},
    {ON_ROUTE,           FAILED | BROKEN_IDLE, try_next_route,    OPENING},
    {ON_ROUTE,           PEER_MOVED_ON,        follow_failure,    OPENING},
    {~GONE,              PEER_MOVED_ON,        follow_peer,       OPENING},
    {~GONE,              FORGOTTEN,            hang_up,           GONE},
    {0},
};
/* clang-format on */

static data_link_t *link_to(links_t *links, uint32_t daemon)
{
    data_link_t *link;
    HASH_FIND(hh, links->table, &daemon, sizeof daemon, link);
    if (!link) {
        link = NEW(data_link_t);
        *link = (data_link_t){
            .all = links, .daemon = daemon, .life = {.table = life, .owner = link, .state = IDLE}};
        HASH_ADD(hh, links->table, daemon, sizeof daemon, link);
    }
    return link;
}

/* If relaying is not allowed, a round would hold the traffic up, so a working link is kept. If it
 * is allowed, a link is still kept while data is on its way, as closing the link would lose the
 * data. */
static bool is_due_for_round(const data_link_t *link)
{
    if (!link->all->choice->may_relay || machine_is_in(&link->life, IDLE))
        return !machine_is_in(&link->life, LINKED);
    return link->is_degraded && now(link) >= link->failed_at + link->pause &&
           (!machine_is_in(&link->life, LINKED) || is_drained(link));
}

void links_use(links_t *links, uint32_t peer)
{
    data_link_t *link = link_to(links, peer);
    if (is_due_for_round(link))
        machine_raise(&link->life, ROUND_DUE);
}

static void raise_failure(data_link_t *link, unsigned event, const char *why)
{
    if (machine_is_in(&link->life, ON_ROUTE))
        link->why = why;
    machine_raise(&link->life, event);
}

void links_fail(links_t *links, uint32_t peer, const char *why)
{
    raise_failure(link_to(links, peer), FAILED, why);
}

void links_fail_idle(links_t *links, uint32_t peer, const char *why)
{
    raise_failure(link_to(links, peer), BROKEN_IDLE, why);
}

void links_forget(links_t *links, uint32_t peer)
{
    machine_raise(&link_to(links, peer)->life, FORGOTTEN);
}

void links_take_offer(links_t *links, uint32_t peer, const link_offer_t *offer)
{
    data_link_t *link = link_to(links, peer);
    if (offer->attempt < link->attempt || machine_is_in(&link->life, GONE))
        return;
    bytes_unref(link->theirs.address.owner);
    link->theirs = *offer;
    link->theirs.address = span_of(bytes_copy(offer->address.data, offer->address.size));
    if (offer->attempt == link->attempt)
        hear_their_offer(link);
    else
        machine_raise(&link->life, PEER_MOVED_ON);
}

void links_take_hello(links_t *links, uint32_t peer, uint64_t attempt)
{
    data_link_t *link = link_to(links, peer);
    if (attempt == link->attempt)
        machine_raise(&link->life, HELLO_HEARD);
}

void links_review(links_t *links, bool has_recovered)
{
    for (data_link_t *link = links->table; link; link = link->hh.next) {
        link->is_degraded |= has_recovered;
        if (machine_is_in(&link->life, OPENING))
            pick_route(link);
    }
}

void links_repeat_offers(links_t *links)
{
    for (const data_link_t *link = links->table; link; link = link->hh.next)
        if (!machine_is_in(&link->life, IDLE | OPENING | GONE))
            send_offer(link);
}

/* Only a greeting can fail by time. A slow host answers an offer in the end, or is lost. */
static void on_tick(void *context)
{
    links_t *links = context;
    for (data_link_t *link = links->table; link; link = link->hh.next) {
        bool is_greeting = machine_is_in(&link->life, GREETING);
        bool may_wait =
            machine_is_in(&link->life, TRYING) && !link->is_relaying && links->choice->may_relay;
        if (is_greeting || may_wait)
            keep_ticking(links);
        if (is_greeting && ++link->ticks_greeting * TICK_SECONDS > links->timeout) {
            raise_failure(link, FAILED, "no hello within dataplane_link_timeout");
        } else if (may_wait && ++link->ticks_waiting * TICK_SECONDS > links->timeout) {
            link->why = "it is slow to come up";
            start_relaying(link);
        }
    }
}

route_t links_route(links_t *links, uint32_t peer)
{
    const data_link_t *link = link_to(links, peer);
    return machine_is_in(&link->life, LINKED) ? route_of(link)
           : link->is_relaying                ? ROUTE_RELAY
                                              : NO_ROUTE_YET;
}

bool links_is_idle(links_t *links, uint32_t peer)
{
    return machine_is_in(&link_to(links, peer)->life, IDLE);
}

bool links_is_settled(links_t *links, uint32_t peer)
{
    return !machine_is_in(&link_to(links, peer)->life, TRYING);
}

bool links_is_degraded(links_t *links, uint32_t peer)
{
    return link_to(links, peer)->is_degraded;
}

bool links_rdma_is_blocked(const links_t *links)
{
    for (const data_link_t *link = links->table; link; link = link->hh.next)
        if (link->has_lost_rdma && machine_is_in(&link->life, LINKED))
            return true;
    return false;
}

links_t *links_create(overlay_t *overlay, const transport_choice_t *choice,
                      const transport_host_t *host, routes_t *routes, double timeout,
                      const links_handlers_t *handlers, void *context)
{
    links_t *links = NEW(links_t);
    *links = (links_t){.overlay = overlay,
                       .choice = choice,
                       .host = host,
                       .routes = routes,
                       .timeout = timeout,
                       .handlers = handlers,
                       .context = context,
                       .ticker = watch_timer(overlay_loop(overlay), on_tick, links)};
    return links;
}

static void data_link_destroy(data_link_t *link)
{
    hang_up(link);
    bytes_unref(link->theirs.address.owner);
    free(link);
}

void links_destroy(links_t *links)
{
    if (!links)
        return;
    HASH_DESTROY(links->table, data_link_destroy);
    watch_destroy(links->ticker);
    free(links);
}
