/* Carries data plane messages as UCP active messages, driven by the event loop with no polling.
 *
 * UCX's callbacks run inside its progress call, where it may not be re-entered. They therefore only
 * queue news, which is passed to the base afterwards. Each route has a worker of its own, so one
 * that fails leaves the other alone. UCX's settings are in worker.c and base/ucx_settings.c.
 */
#include <rollcall/mca.h>
#include <sched.h>

#include "opal/util/containers.h"
#include "orte/mca/dataplane/ucx/worker.h"

enum { MOST_VAIN_WAKEUPS = 100, ROUNDS_PER_TURN = 256 };

/* How long messages wait for a new endpoint to take one at once, before UCX is left to queue them.
 */
#define OPENING_SECONDS 0.2
#define REST_SECONDS 0.001

/* A peer's links follow each other, and news of an earlier one can come late. */
typedef struct {
    uint32_t daemon;
    uint64_t serial;
} link_id_t;

typedef struct sending {
    link_id_t link;
    span_t head, body;
    struct sending *prev, *next;
} sending_t;

typedef struct peer peer_t;

/* A worker, and what it takes to drive it from the loop. */
typedef struct {
    worker_t worker; /* first, so that its callbacks' argument leads back here */
    watch_t *readable, *rest;
    unsigned vain_wakeups; /* in a row */
    bool progress_is_due;
    peer_t *opening;
} driver_t;

struct peer {
    link_id_t link;
    driver_t *driver;
    ucp_ep_h endpoint;
    watch_t *opening; /* NULL once it is open */
    sending_t *held;
    uint64_t sent;       /* messages that may still be in its buffers */
    bool failed;         /* UCX has said so */
    peer_t *prev, *next; /* among those that are opening, or abandoned */
    UT_hash_handle hh;
};

/* A message that has arrived, or else a link that has broken. */
typedef struct news {
    bytes_t *message;
    link_id_t link;
    ucs_status_t status;
    struct news *prev, *next;
} news_t;

static struct {
    const transport_host_t *host;
    driver_t drivers[ROUTE_RELAY];
    uint64_t last_serial;
    peer_t *peers;
    peer_t *abandoned; /* whose endpoints could not be closed yet */
    news_t *news;
} ucx;

static void add_news(news_t news)
{
    news_t *copy = xmemdup(&news, sizeof news);
    DL_APPEND(ucx.news, copy);
}

static peer_t *find_peer(uint32_t daemon)
{
    peer_t *peer;
    HASH_FIND(hh, ucx.peers, &daemon, sizeof daemon, peer);
    return peer;
}

static void schedule_progress(driver_t *driver)
{
    watch_enable(driver->readable, true);
    if (!driver->progress_is_due)
        watch_trigger(driver->readable);
    driver->progress_is_due = true;
}

/* Closing a TCP endpoint writes a last frame, and UCX spins until the socket takes it. So one whose
 * send buffer may be full is left open, unused, until it fails. */
static void close_if_safe(peer_t *peer)
{
    if (peer->driver->worker.route == ROUTE_TCP && !peer->failed && peer->sent > 1)
        return;
    ucp_request_param_t params = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                  .flags = UCP_EP_CLOSE_FLAG_FORCE};
    void *request = peer->endpoint ? ucp_ep_close_nbx(peer->endpoint, &params) : NULL;
    if (UCS_PTR_IS_PTR(request))
        ucp_request_free(request);
    schedule_progress(peer->driver);
    DL_DELETE(ucx.abandoned, peer);
    free(peer);
}

static void take_breakage(link_id_t link, ucs_status_t status)
{
    peer_t *peer = find_peer(link.daemon);
    if (peer && peer->link.serial == link.serial) {
        ucx.host->broken(ucx.host->context, link.daemon, ucs_status_string(status));
        return;
    }
    DL_SEARCH_SCALAR(ucx.abandoned, peer, link.serial, link.serial);
    if (peer)
        close_if_safe(peer);
}

static void pass_on_news(void)
{
    for (news_t *news; (news = ucx.news); free(news)) {
        DL_DELETE(ucx.news, news);
        if (news->message)
            ucx.host->arrived(ucx.host->context, span_of(news->message));
        else
            take_breakage(news->link, news->status);
        bytes_unref(news->message);
    }
}

static void on_received(void *request, ucs_status_t status, size_t length, void *message)
{
    if (status == UCS_OK)
        add_news((news_t){.message = message});
    else
        bytes_unref(message); /* the sender will find it unacknowledged */
    if (request)
        ucp_request_free(request);
}

static ucs_status_t on_active_message(void *context, const void *head, size_t head_size, void *data,
                                      size_t size, const ucp_am_recv_param_t *about)
{
    const worker_t *worker = context;
    if (!ucx.host->admits(ucx.host->context, (span_t){.data = head, .size = head_size}, size))
        return UCS_OK;
    bytes_t *message = bytes_create(head_size + size);
    uint8_t *body = mempcpy(message->data, head, head_size);
    if (!(about->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV)) {
        if (size > 0)
            memcpy(body, data, size);
        add_news((news_t){.message = message});
        return UCS_OK;
    }
    ucp_request_param_t params = {.op_attr_mask =
                                      UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
                                  .cb.recv_am = on_received,
                                  .user_data = message};
    void *request = ucp_am_recv_data_nbx(worker->handle, data, body, size, &params);
    if (!UCS_PTR_IS_PTR(request))
        on_received(NULL, UCS_PTR_STATUS(request), size, message);
    return UCS_INPROGRESS;
}

static void sending_destroy(sending_t *sending)
{
    bytes_unref(sending->head.owner);
    bytes_unref(sending->body.owner);
    free(sending);
}

static void on_sent(void *request, ucs_status_t status, void *context)
{
    sending_t *sending = context;
    if (status != UCS_OK)
        add_news((news_t){.link = sending->link, .status = status});
    sending_destroy(sending);
    if (request)
        ucp_request_free(request);
}

static void *transmit(const peer_t *peer, sending_t *sending, uint32_t flags)
{
    ucp_request_param_t params = {.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK |
                                                  UCP_OP_ATTR_FIELD_USER_DATA | flags,
                                  .cb.send = on_sent,
                                  .user_data = sending};
    return ucp_am_send_nbx(peer->endpoint, ACTIVE_MESSAGE_ID, sending->head.data,
                           sending->head.size, sending->body.data, sending->body.size, &params);
}

static void follow_up(const peer_t *peer, sending_t *sending, void *request)
{
    if (!UCS_PTR_IS_PTR(request))
        on_sent(NULL, UCS_PTR_STATUS(request), sending);
    if (request) /* one that has gone already leaves the worker as it was, armed */
        schedule_progress(peer->driver);
}

/* Returns what was held. */
static sending_t *end_opening(peer_t *peer)
{
    sending_t *held = peer->held;
    if (peer->opening)
        DL_DELETE(peer->driver->opening, peer);
    watch_destroy(peer->opening);
    peer->opening = NULL;
    peer->held = NULL;
    return held;
}

static void send_held(void *peer)
{
    sending_t *held = end_opening(peer), *sending, *next;
    DL_FOREACH_SAFE (held, sending, next)
        follow_up(peer, sending, transmit(peer, sending, 0));
}

/* A message that UCX has to queue starts a handshake of three more, and 1.13 aborts if the peer
 * dies during that. So the first, which is small, is offered until it can go at once. */
static void offer_first(peer_t *peer)
{
    sending_t *first = peer->held;
    void *request = first ? transmit(peer, first, UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL) : NULL;
    if (!first || UCS_PTR_STATUS(request) == UCS_ERR_NO_RESOURCE)
        return;
    DL_DELETE(peer->held, first);
    follow_up(peer, first, request);
    send_held(peer);
}

/* The worker's descriptor fires only for events after a successful arm. With verbs, one that comes
 * between the last progress and the arm is not reported by the arm either, so it is looked for. */
static bool may_sleep(const worker_t *worker)
{
    return !ucx.news && ucp_worker_arm(worker->handle) != UCS_ERR_BUSY &&
           (worker->route != ROUTE_RDMA || ucp_worker_progress(worker->handle) == 0) && !ucx.news;
}

/* False if UCX found nothing to do. A worker that stays busy is taken up again after the loop's
 * other work. */
static bool drain(driver_t *driver)
{
    unsigned total = 0;
    for (int round = 0; round < ROUNDS_PER_TURN; round++) {
        total += ucx.news != NULL;
        pass_on_news();
        peer_t *peer, *next;
        DL_FOREACH_SAFE (driver->opening, peer, next)
            offer_first(peer);
        unsigned count = ucp_worker_progress(driver->worker.handle);
        total += count;
        if (count == 0 && may_sleep(&driver->worker))
            return total > 0;
    }
    timer_set(driver->rest, total > 0 ? 0 : REST_SECONDS);
    return total > 0;
}

/* While UCX waits for a new link's peer to answer, it watches that socket for writing, and so wakes
 * us without end. Spinning would take the core from a peer that shares it, or burn it for a frozen
 * one. */
static void give_way(driver_t *driver)
{
    if (++driver->vain_wakeups > MOST_VAIN_WAKEUPS) {
        watch_enable(driver->readable, false);
        timer_set(driver->rest, REST_SECONDS);
    } else if (driver->vain_wakeups > 1) { /* one is usual */
        sched_yield();
    }
}

static void on_rested(void *context)
{
    const driver_t *driver = context;
    watch_enable(driver->readable, true);
    watch_trigger(driver->readable);
}

static void make_progress(void *context)
{
    driver_t *driver = context;
    bool was_due = driver->progress_is_due;
    driver->progress_is_due = true;
    if (drain(driver) || was_due)
        driver->vain_wakeups = 0;
    else
        give_way(driver);
    driver->progress_is_due = false;
}

static void send_message(const transport_host_t *host, uint32_t daemon, span_t head, span_t body)
{
    peer_t *peer = find_peer(daemon);
    if (!peer || !peer->endpoint)
        return;
    sending_t *sending = NEW(sending_t);
    *sending = (sending_t){.link = peer->link, .head = head, .body = body};
    bytes_ref(head.owner);
    bytes_ref(body.owner);
    peer->sent++;
    if (peer->opening) {
        DL_APPEND(peer->held, sending);
        schedule_progress(peer->driver);
    } else {
        follow_up(peer, sending, transmit(peer, sending, 0));
    }
}

static void on_endpoint_error(void *context, ucp_ep_h endpoint, ucs_status_t status)
{
    peer_t *peer = context;
    peer->failed = true;
    add_news((news_t){.link = peer->link, .status = status});
}

static void allow_peer(const transport_host_t *host, route_t route, span_t address)
{
    worker_allow(address);
}

static void connect_peer(const transport_host_t *host, route_t route, uint32_t daemon,
                         span_t address)
{
    peer_t *peer = NEW(peer_t);
    *peer = (peer_t){.link = {daemon, ++ucx.last_serial}, .driver = &ucx.drivers[route]};
    HASH_ADD(hh, ucx.peers, link.daemon, sizeof daemon, peer);
    ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                                            UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                                            UCP_EP_PARAM_FIELD_ERR_HANDLER,
                              .address = worker_ucx_address(address),
                              .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                              .err_handler = {on_endpoint_error, peer}};
    ucs_status_t status = params.address
                              ? ucp_ep_create(peer->driver->worker.handle, &params, &peer->endpoint)
                              : UCS_ERR_INVALID_ADDR;
    if (status == UCS_OK) {
        peer->opening = watch_timer(host->loop, send_held, peer);
        timer_set(peer->opening, OPENING_SECONDS);
        DL_APPEND(peer->driver->opening, peer);
    } else {
        peer->endpoint = NULL;
        add_news((news_t){.link = peer->link, .status = status});
    }
    schedule_progress(peer->driver);
}

static void disconnect_peer(const transport_host_t *host, uint32_t daemon, bool is_drained)
{
    peer_t *peer = find_peer(daemon);
    sending_t *held = end_opening(peer), *sending, *next;
    DL_FOREACH_SAFE (held, sending, next)
        sending_destroy(sending);
    if (is_drained)
        peer->sent = 0;
    HASH_DEL(ucx.peers, peer);
    DL_APPEND(ucx.abandoned, peer);
    close_if_safe(peer);
}

static void on_opened(void *context)
{
    driver_t *driver = context;
    const worker_t *worker = &driver->worker;
    if (worker->opening.address.size > 0) {
        driver->readable = watch_fd(ucx.host->loop, worker->fd, EV_READ, make_progress, driver);
        driver->rest = watch_timer(ucx.host->loop, on_rested, driver);
        schedule_progress(driver);
    }
    ucx.host->opened(ucx.host->context, worker->route, &worker->opening);
}

static void open_route(const transport_host_t *host, route_t route)
{
    ucx.host = host;
    ucx.drivers[route].worker = (worker_t){
        .host = host, .route = route, .on_message = on_active_message, .on_opened = on_opened};
    worker_open(&ucx.drivers[route].worker);
}

ROLLCALL_DESCRIPTOR = {
    ROLLCALL_COMPONENT("dataplane", "ucx"),
    .priority = 80,
    .enabled = true,
    .description = "Carries collectives from daemon to daemon over UCX",
    .params =
        {
            {"tcp", ROLLCALL_BOOL, "false", 0, 0,
             "Turn TCP on for daemons and ranks, and take InfiniBand and RoCE away unless their "
             "switch is set too. Set it to keep off a faulty fabric."},
            {"infiniband", ROLLCALL_BOOL, "false", 0, 0,
             "Turn InfiniBand and RoCE on for daemons and ranks, whatever UCX_TLS says. Set it to "
             "be warned of a host without RDMA, rather than drop to TCP unnoticed."},
            {"rdmacm", ROLLCALL_BOOL, "false", 0, 0,
             "As infiniband; and ranks that connect by IP address, as UCX's client-server programs "
             "do, use only the RDMA connection manager for that. MPI libraries and the daemons "
             "connect without one."},
            {"cuda_copy", ROLLCALL_BOOL, "false", 0, 0,
             "Turn CUDA copies between host and GPU on for the ranks. Set it when UCX_TLS leaves "
             "them out and the ranks pass GPU buffers to MPI."},
            {"nvlink", ROLLCALL_BOOL, "false", 0, 0,
             "As cuda_copy; and turn on CUDA IPC, which uses NVLink between the GPUs of a host."},
            {"net_devices", ROLLCALL_TEXT, "", 0, 0,
             "The devices that the daemons' UCX may use, such as mlx5_0:1,eth0. Empty means the "
             "fastest RDMA port and the control link's interface, within UCX_NET_DEVICES. Set it "
             "when those do not join all hosts."},
            {"port_range", ROLLCALL_TEXT, "", 0, 0,
             "The TCP ports that the daemons' UCX may listen on, such as 21000-21099. Empty means "
             "any. Set it behind a firewall; allow several for each job that runs at once."},
        },
};

ROLLCALL_MODULE(transport_module_t) = {.open = open_route,
                                       .allow = allow_peer,
                                       .connect = connect_peer,
                                       .disconnect = disconnect_peer,
                                       .send = send_message};
