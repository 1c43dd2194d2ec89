#include "orte/pmi/server/proxy.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "opal/sys/children.h"
#include "opal/sys/files.h"
#include "opal/util/bounds.h"
#include "opal/util/containers.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/net/stream.h"
#include "orte/pmi/compat/handshake.h"
#include "orte/pmi/server/process.h"

/* Something that the server has asked for. The reply may come after the server has gone. */
typedef struct forwarded {
    proxy_t *proxy; /* then NULL */
    uint32_t number;
    struct forwarded *prev, *next;
} forwarded_t;

struct proxy {
    const pmi_host_t *host;
    const proxy_handlers_t *handlers;
    void *context;
    port_socket_t socket;
    watch_t *dialled;
    port_t *port; /* once it has been given up */
    problem_t *why_given_up;
    pid_t pid;
    char *folder; /* for its files, which it cannot remove if it is killed */
    watch_t *ticker;
    unsigned silent_ticks;
    link_t *link;
    requests_t *requests;
    forwarded_t *forwarded;
};

static void on_reply(void *context, const reply_t *reply)
{
    forwarded_t *request = context;
    if (request->proxy) {
        link_send(request->proxy->link,
                  &(message_t){.type = MSG_REPLY, .request = request->number, .reply = *reply});
        DL_DELETE(request->proxy->forwarded, request);
    }
    free(request);
}

static void take_request(proxy_t *proxy, message_t *message)
{
    forwarded_t *request = NEW(forwarded_t);
    *request = (forwarded_t){.proxy = proxy, .number = message->request};
    DL_APPEND(proxy->forwarded, request);
    proxy->handlers->request(proxy->context, message, (replier_t){on_reply, request});
}

static void take_event(proxy_t *proxy, uint32_t job, const rank_event_t *event)
{
    if (event->kind == EVENT_APPROACHING)
        proxy->handlers->connected(proxy->context, job);
    else if (event->kind == EVENT_SERVER_FAILED)
        proxy->handlers->failed_job(proxy->context);
    proxy->host->notify(proxy->host->context, job, event);
}

static void on_message(void *context, message_t *message)
{
    proxy_t *proxy = context;
    if (message->type == MSG_RANK_EVENT)
        take_event(proxy, message->job, &message->event);
    else if (message->type == MSG_REPLY)
        requests_settle(proxy->requests, message);
    else if (message->type == MSG_NOTICE)
        log_notice("%s", message->text);
    else if (message->type != MSG_HEARTBEAT)
        take_request(proxy, message);
}

/* Either it is exiting, and how it does is the news, or it will be killed for its silence. */
static void on_closed(void *context, const char *why)
{
}

static void tick_later(proxy_t *proxy)
{
    if (proxy->host->fleet->params.errmgr_heartbeat_timeout > 0)
        timer_set(proxy->ticker,
                  proxy->host->fleet->params.errmgr_heartbeat_timeout / TICKS_PER_TIMEOUT);
}

static void on_tick(void *context)
{
    proxy_t *proxy = context;
    proxy->silent_ticks = proxy->link && link_was_heard(proxy->link) ? 0 : proxy->silent_ticks + 1;
    if (proxy->silent_ticks >= TICKS_PER_TIMEOUT) {
        child_signal(proxy->pid, SIGKILL);
        return;
    }
    link_send(proxy->link, &(message_t){.type = MSG_HEARTBEAT});
    tick_later(proxy);
}

static void clear_up_after_process(proxy_t *proxy)
{
    proxy->pid = 0;
    proxy->silent_ticks = 0;
    timer_cancel(proxy->ticker);
    proxy_stop(proxy, false);
    for (forwarded_t *request = proxy->forwarded; request; request = request->next)
        request->proxy = NULL;
    proxy->forwarded = NULL;
    requests_fail_peer(proxy->requests, proxy->host->self);
    file_remove_tree(proxy->folder);
    replace_text(&proxy->folder, NULL);
    watch_enable(proxy->dialled, true);
}

static void on_exited(void *context, int wait_status)
{
    proxy_t *proxy = context;
    proxy_catch_up(proxy);
    problem_t how;
    problem_set(&how, STATUS_RUNTIME, "the job's PMIx server %s",
                proxy->silent_ticks >= TICKS_PER_TIMEOUT
                    ? "did not answer for errmgr_heartbeat_timeout"
                    : describe_wait_status(wait_status));
    clear_up_after_process(proxy);
    proxy->handlers->exited(proxy->context, &how);
}

static void send_opening(proxy_t *proxy)
{
    const fleet_t *fleet = proxy->host->fleet;
    bytes_t *hosts = fleet_encode_hosts(fleet, 0, fleet->size);
    link_send(proxy->link, &(message_t){.type = MSG_SERVER_OPEN,
                                        .welcome = {.version = NULL,
                                                    .daemon = proxy->host->self,
                                                    .fleet = *fleet,
                                                    .hosts = span_of(hosts),
                                                    .folder = proxy->folder}});
    bytes_unref(hosts);
}

bool proxy_start(proxy_t *proxy, const char *folder, problem_t *problem)
{
    static const link_handlers_t handlers = {.message = on_message, .closed = on_closed};
    char *program = installed_path("bin/rollcalld");
    int ends[2] = {-1, -1};
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0
                    ? child_spawn((char *[]){program, SERVER_OPTION, NULL}, NULL,
                                  (int[]){ends[1], proxy->socket.fd, STDERR_FILENO})
                    : -1;
    if (pid < 0)
        problem_set(problem, STATUS_RUNTIME, "cannot run %s: %s", program, child_error_text(errno));
    free(program);
    fd_close(&ends[1]);
    if (pid < 0) {
        fd_close(&ends[0]);
        return false;
    }
    watch_enable(proxy->dialled, false);
    child_watch(proxy->pid = pid, on_exited, proxy);
    proxy->folder = xasprintf("%s/%d", folder, pid);
    mkdir(proxy->folder, S_IRWXU);
    proxy->link = stream_link(proxy->host->loop, ends[0]);
    link_listen(proxy->link, MAX_FRAME_BYTES, &handlers, proxy);
    send_opening(proxy);
    tick_later(proxy);
    return true;
}

bool proxy_is_running(const proxy_t *proxy)
{
    return proxy->pid > 0;
}

static handshake_state_t inspect(void *context, span_t start, size_t *needed)
{
    return handshake_read(&((proxy_t *) context)->host->fleet->id, start, needed,
                          &(pmix_client_t){0});
}

static void turn_away(void *context, int fd, span_t start)
{
    const proxy_t *proxy = context;
    pmix_client_t client;
    handshake_read(&proxy->host->fleet->id, start, &(size_t){0}, &client);
    host_fail_job(proxy->host, client.job, proxy->why_given_up);
    close(fd);
}

void proxy_give_up(proxy_t *proxy, const problem_t *why)
{
    static const port_handlers_t handlers = {inspect, turn_away};
    watch_enable(proxy->dialled, false);
    proxy->why_given_up = xmemdup(why, sizeof *why);
    if (proxy->socket.fd >= 0)
        proxy->port = port_open(proxy->host->loop, proxy->socket.fd, &handlers, proxy);
    proxy->socket.fd = -1;
}

void proxy_stop(proxy_t *proxy, bool at_once)
{
    link_destroy(proxy->link);
    proxy->link = NULL;
    if (at_once && proxy_is_running(proxy))
        child_signal(proxy->pid, SIGKILL);
}

void proxy_learn_job(proxy_t *proxy, const job_t *job, bool is_served)
{
    local_facts_t facts = proxy->host->find_job(proxy->host->context, job->id).facts;
    link_send(
        proxy->link,
        &(message_t){.type = MSG_SERVER_JOB,
                     .job = job->id,
                     .launch = {.job = (job_t *) job, .facts = facts, .is_served = is_served}});
}

void proxy_expect_clients(proxy_t *proxy, uint32_t job)
{
    link_send(proxy->link, &(message_t){.type = MSG_SERVER_EXPECT, .job = job});
}

void proxy_open_store(proxy_t *proxy, uint32_t job, replier_t replier)
{
    link_send(proxy->link, &(message_t){.type = MSG_SERVER_STORE,
                                        .job = job,
                                        .request = requests_add(proxy->requests, proxy->host->self,
                                                                job, replier)});
}

void proxy_deliver(proxy_t *proxy, const notification_t *event)
{
    link_send(proxy->link, &(message_t){.type = MSG_EVENT, .notification = *event});
}

void proxy_catch_up(proxy_t *proxy)
{
    link_catch_up(proxy->link);
}

void proxy_serve(proxy_t *proxy, proc_t owner, replier_t replier)
{
    uint32_t number = requests_add(proxy->requests, proxy->host->self, owner.job, replier);
    link_send(
        proxy->link,
        &(message_t){.type = MSG_FETCH, .job = owner.job, .request = number, .rank = owner.rank});
}

void proxy_forget_job(proxy_t *proxy, uint32_t job)
{
    requests_fail_job(proxy->requests, job);
    link_send(proxy->link, &(message_t){.type = MSG_FORGET, .job = job});
}

unsigned proxy_port(const proxy_t *proxy)
{
    return proxy->socket.port;
}

proxy_t *proxy_create(const pmi_host_t *host, const proxy_handlers_t *handlers, void *context)
{
    proxy_t *proxy = NEW(proxy_t);
    *proxy = (proxy_t){.host = host,
                       .handlers = handlers,
                       .context = context,
                       .socket = port_listen(),
                       .requests = requests_create(),
                       .ticker = watch_timer(host->loop, on_tick, proxy)};
    if (proxy->socket.fd >= 0)
        proxy->dialled = watch_fd(host->loop, proxy->socket.fd, EV_READ, handlers->wanted, context);
    return proxy;
}

void proxy_destroy(proxy_t *proxy)
{
    watch_destroy(proxy->dialled);
    watch_destroy(proxy->ticker);
    fd_close(&proxy->socket.fd);
    port_close(proxy->port);
    requests_destroy(proxy->requests);
    free(proxy->why_given_up);
    free(proxy);
}
