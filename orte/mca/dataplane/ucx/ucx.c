/* Carries data plane messages as UCP active messages, driven by the event loop with no polling.
 *
 * UCX's callbacks run inside its progress call, where it may not be re-entered. They therefore only
 * queue news, which is passed to the base afterwards. Its settings are in base/ucx_settings.c.
 */
#define asm __asm__ /* newer UCX headers assume GNU C */

#include <rollcall/mca.h>
#include <sched.h>
#include <ucp/api/ucp.h>
#include <ucs/debug/log_def.h>

#include "opal/util/containers.h"
#include "opal/util/log.h"
#include "opal/util/loop.h"
#include "opal/util/text.h"
#include "orte/mca/dataplane/base/transport.h"

enum { ACTIVE_MESSAGE_ID = 1, MOST_VAIN_WAKEUPS = 100, ROUNDS_PER_TURN = 256 };

/* How long messages wait for a new endpoint to take one at once, before UCX is left to queue them.
 */
#define OPENING_SECONDS 0.2
#define REST_SECONDS 0.001

typedef struct sending {
    uint32_t daemon;
    span_t head, body;
    struct sending *prev, *next;
} sending_t;

typedef struct peer {
    uint32_t daemon;
    ucp_ep_h endpoint;
    watch_t *opening; /* NULL once it is open */
    sending_t *held;
    uint64_t sent;            /* messages */
    bool failed;              /* UCX has said so */
    struct peer *prev, *next; /* among those that are opening */
    UT_hash_handle hh;
} peer_t;

/* A message that has arrived, or else a link that has broken. */
typedef struct news {
    bytes_t *message;
    uint32_t daemon;
    ucs_status_t status;
    struct news *prev, *next;
} news_t;

static struct {
    const transport_host_t *host;
    ucp_context_h context;
    ucp_worker_h worker;
    watch_t *readable, *rest;
    unsigned vain_wakeups; /* in a row */
    bool progress_is_due;
    peer_t *peers, *opening;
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

static void pass_on_news(void)
{
    for (news_t *news; (news = ucx.news); free(news)) {
        DL_DELETE(ucx.news, news);
        if (news->message)
            ucx.host->arrived(ucx.host->context, span_of(news->message));
        else if (find_peer(news->daemon))
            ucx.host->broken(ucx.host->context, news->daemon, ucs_status_string(news->status));
        bytes_unref(news->message);
    }
}

static void schedule_progress(void)
{
    watch_enable(ucx.readable, true);
    if (!ucx.progress_is_due)
        watch_trigger(ucx.readable);
    ucx.progress_is_due = true;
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

static ucs_status_t on_active_message(void *unused, const void *head, size_t head_size, void *data,
                                      size_t size, const ucp_am_recv_param_t *about)
{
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
    void *request = ucp_am_recv_data_nbx(ucx.worker, data, body, size, &params);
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
        add_news((news_t){.daemon = sending->daemon, .status = status});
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

static void follow_up(sending_t *sending, void *request)
{
    if (!UCS_PTR_IS_PTR(request))
        on_sent(NULL, UCS_PTR_STATUS(request), sending);
    if (request) /* one that has gone already leaves the worker as it was, armed */
        schedule_progress();
}

/* Returns what was held. */
static sending_t *end_opening(peer_t *peer)
{
    sending_t *held = peer->held;
    if (peer->opening)
        DL_DELETE(ucx.opening, peer);
    watch_destroy(peer->opening);
    peer->opening = NULL;
    peer->held = NULL;
    return held;
}

static void send_held(void *peer)
{
    sending_t *held = end_opening(peer), *sending, *next;
    DL_FOREACH_SAFE (held, sending, next)
        follow_up(sending, transmit(peer, sending, 0));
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
    follow_up(first, request);
    send_held(peer);
}

/* False if UCX found nothing to do. The worker's descriptor fires only for events after a
 * successful arm, so a worker that stays busy is taken up again after the loop's other work. */
static bool drain_worker(void)
{
    unsigned total = 0;
    for (int round = 0; round < ROUNDS_PER_TURN; round++) {
        pass_on_news();
        peer_t *peer, *next;
        DL_FOREACH_SAFE (ucx.opening, peer, next)
            offer_first(peer);
        unsigned count = ucp_worker_progress(ucx.worker);
        total += count;
        if (count == 0 && !ucx.news && ucp_worker_arm(ucx.worker) != UCS_ERR_BUSY)
            return total > 0;
    }
    timer_set(ucx.rest, total > 0 ? 0 : REST_SECONDS);
    return total > 0;
}

/* While UCX waits for a new link's peer to answer, it watches that socket for writing, and so wakes
 * us without end. Spinning would take the core from a peer that shares it, or burn it for a frozen
 * one. */
static void give_way(void)
{
    if (++ucx.vain_wakeups > MOST_VAIN_WAKEUPS) {
        watch_enable(ucx.readable, false);
        timer_set(ucx.rest, REST_SECONDS);
    } else if (ucx.vain_wakeups > 1) { /* one is usual */
        sched_yield();
    }
}

static void on_rested(void *unused)
{
    watch_enable(ucx.readable, true);
    watch_trigger(ucx.readable);
}

static void make_progress(void *unused)
{
    bool was_due = ucx.progress_is_due;
    ucx.progress_is_due = true;
    if (drain_worker() || was_due)
        ucx.vain_wakeups = 0;
    else
        give_way();
    ucx.progress_is_due = false;
}

static void send_message(const transport_host_t *host, uint32_t daemon, span_t head, span_t body)
{
    peer_t *peer = find_peer(daemon);
    if (!peer || !peer->endpoint)
        return;
    sending_t *sending = NEW(sending_t);
    *sending = (sending_t){.daemon = daemon, .head = head, .body = body};
    bytes_ref(head.owner);
    bytes_ref(body.owner);
    peer->sent++;
    if (peer->opening) {
        DL_APPEND(peer->held, sending);
        schedule_progress();
    } else {
        follow_up(sending, transmit(peer, sending, 0));
    }
}

static void on_endpoint_error(void *context, ucp_ep_h endpoint, ucs_status_t status)
{
    uint32_t daemon = (uint32_t) (uintptr_t) context;
    peer_t *peer = find_peer(daemon);
    if (peer)
        peer->failed = true;
    add_news((news_t){.daemon = daemon, .status = status});
}

static void connect_peer(const transport_host_t *host, uint32_t daemon, span_t address)
{
    peer_t *peer = NEW(peer_t);
    peer->daemon = daemon;
    HASH_ADD(hh, ucx.peers, daemon, sizeof daemon, peer);
    ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                                            UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                                            UCP_EP_PARAM_FIELD_ERR_HANDLER,
                              .address = (const ucp_address_t *) address.data,
                              .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                              .err_handler = {on_endpoint_error, (void *) (uintptr_t) daemon}};
    ucs_status_t status = ucp_ep_create(ucx.worker, &params, &peer->endpoint);
    if (status == UCS_OK) {
        peer->opening = watch_timer(host->loop, send_held, peer);
        timer_set(peer->opening, OPENING_SECONDS);
        DL_APPEND(ucx.opening, peer);
    } else {
        peer->endpoint = NULL;
        add_news((news_t){.daemon = daemon, .status = status});
    }
    schedule_progress();
}

/* Closing a TCP endpoint writes a last frame, and UCX spins until the socket takes it. So one whose
 * send buffer may be full is left open, unused, until the process ends. */
static bool is_safe_to_close(const peer_t *peer)
{
    return peer->endpoint && (peer->failed || peer->sent <= 1);
}

static void disconnect_peer(const transport_host_t *host, uint32_t daemon)
{
    peer_t *peer = find_peer(daemon);
    if (!peer)
        return;
    sending_t *held = end_opening(peer), *sending, *next;
    DL_FOREACH_SAFE (held, sending, next)
        sending_destroy(sending);
    ucp_request_param_t params = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                  .flags = UCP_EP_CLOSE_FLAG_FORCE};
    void *request = is_safe_to_close(peer) ? ucp_ep_close_nbx(peer->endpoint, &params) : NULL;
    if (UCS_PTR_IS_PTR(request))
        ucp_request_free(request);
    HASH_DEL(ucx.peers, peer);
    free(peer);
    schedule_progress();
}

static void show_log_line(void *line)
{
    log_verbose("UCX: %s", (char *) line);
    free(line);
}

/* UCX would print on stdout, from any of its threads. */
static ucs_log_func_rc_t on_log(const char *file, unsigned line, const char *function,
                                ucs_log_level_t level, const ucs_log_component_config_t *component,
                                const char *format, va_list arguments)
{
    loop_post(ucx.host->loop, show_log_line, xvasprintf(format, arguments));
    return UCS_LOG_FUNC_RC_STOP;
}

static ucs_status_t create_worker(void)
{
    ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                           .features = UCP_FEATURE_AM | UCP_FEATURE_WAKEUP};
    ucp_worker_params_t worker = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                  .thread_mode = UCS_THREAD_MODE_SINGLE};
    ucp_am_handler_param_t handler = {.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID |
                                                    UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                                                    UCP_AM_HANDLER_PARAM_FIELD_CB,
                                      .id = ACTIVE_MESSAGE_ID,
                                      .flags = UCP_AM_FLAG_WHOLE_MSG,
                                      .cb = on_active_message};
    ucs_status_t status = ucp_init(&params, NULL, &ucx.context);
    if (status == UCS_OK)
        status = ucp_worker_create(ucx.context, &worker, &ucx.worker);
    return status == UCS_OK ? ucp_worker_set_am_recv_handler(ucx.worker, &handler) : status;
}

static bool open_ucx(const transport_host_t *host, span_t *address, problem_t *problem)
{
    ucx.host = host;
    ucs_log_push_handler(on_log);
    int fd = -1;
    ucs_status_t status = create_worker();
    if (status == UCS_OK)
        status =
            ucp_worker_get_address(ucx.worker, (ucp_address_t **) &address->data, &address->size);
    if (status == UCS_OK)
        status = ucp_worker_get_efd(ucx.worker, &fd);
    if (status != UCS_OK)
        return fail_with(problem, STATUS_RUNTIME,
                         "UCX cannot start with transports %s on devices %s: %s", getenv("UCX_TLS"),
                         getenv("UCX_NET_DEVICES"), ucs_status_string(status));
    ucx.readable = watch_fd(host->loop, fd, EV_READ, make_progress, NULL);
    ucx.rest = watch_timer(host->loop, on_rested, NULL);
    schedule_progress();
    return true;
}

ROLLCALL_DESCRIPTOR = {
    ROLLCALL_COMPONENT("dataplane", "ucx"),
    .priority = 80,
    .enabled = true,
    .description = "Carries collectives from daemon to daemon over UCX",
    .params =
        {
            {"tcp", ROLLCALL_BOOL, "false", 0, 0,
             "Put TCP on UCX's transport list, for daemons and ranks. Set it on Ethernet, or to "
             "keep off a faulty fabric. With every switch false, UCX chooses."},
            {"infiniband", ROLLCALL_BOOL, "false", 0, 0,
             "Put InfiniBand and RoCE verbs on UCX's transport list, for daemons and ranks. Set it "
             "to be warned of a host without RDMA, rather than drop to TCP unnoticed."},
            {"rdmacm", ROLLCALL_BOOL, "false", 0, 0,
             "Put the verbs transports on UCX's list, and set up connections by address through "
             "the RDMA connection manager. Set it on RoCE fabrics that require that."},
            {"cuda_copy", ROLLCALL_BOOL, "false", 0, 0,
             "Put CUDA copies between host and GPU on the ranks' transport list. Set it when you "
             "set any other switch and the ranks pass GPU buffers to MPI."},
            {"nvlink", ROLLCALL_BOOL, "false", 0, 0,
             "Put CUDA IPC, which uses NVLink between the GPUs of a host, on the ranks' transport "
             "list. Set it with cuda_copy when a host has several GPUs."},
            {"net_devices", ROLLCALL_TEXT, "", 0, 0,
             "The devices that the daemons' UCX may use, such as mlx5_0:1,eth0. Empty means the "
             "control link's interface and any RDMA devices. Set it when those do not join all "
             "hosts."},
            {"port_range", ROLLCALL_TEXT, "", 0, 0,
             "The TCP ports that the daemons' UCX may listen on, such as 41000-41099. Empty means "
             "any. Set it behind a firewall; allow several for each job that runs at once."},
        },
};

ROLLCALL_MODULE(transport_module_t) = {open_ucx, connect_peer, disconnect_peer, send_message};
