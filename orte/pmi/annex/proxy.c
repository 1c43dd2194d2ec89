#include "orte/pmi/annex/proxy.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "opal/mca/params.h"
#include "opal/util/bounds.h"
#include "opal/util/children.h"
#include "opal/util/containers.h"
#include "opal/util/files.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/oob/link.h"
#include "orte/pmi/annex/annex.h"
#include "orte/pmi/gate.h"

/* Something that the annex has asked for. The reply may come after the annex has gone. */
typedef struct question {
    proxy_t *proxy; /* then NULL */
    uint32_t ticket;
    struct question *prev, *next;
} question_t;

struct proxy {
    const pmi_host_t *host;
    const proxy_handlers_t *handlers;
    void *context;
    gate_socket_t socket;
    watch_t *dialled;
    gate_t *gate; /* once it has been given up */
    problem_t *why_given_up;
    pid_t pid;
    char *folder; /* for its files, which it cannot remove if it is killed */
    watch_t *ticker;
    unsigned silent_ticks;
    link_t *link;
    tickets_t tickets;
    question_t *questions;
};

static void on_answered(void *context, reply_t status, span_t data)
{
    question_t *question = context;
    if (question->proxy) {
        packer_t message = reply_message(question->ticket, status, data);
        link_send(question->proxy->link, &message);
        DL_DELETE(question->proxy->questions, question);
    }
    free(question);
}

static replier_t take_ticket(proxy_t *proxy, unpacker_t *in)
{
    question_t *question = NEW(question_t);
    *question = (question_t){.proxy = proxy, .ticket = unpack_u32(in)};
    DL_APPEND(proxy->questions, question);
    return (replier_t){on_answered, question};
}

static void take_news(proxy_t *proxy, unpacker_t *in)
{
    const pmi_host_t *host = proxy->host;
    annex_news_t kind = unpack_below(in, NEWS_KINDS);
    proc_t proc = proc_unpack(in);
    int number = (int) unpack_u32(in);
    const char *text = unpack_text(in);
    if (kind == NEWS_APPROACHING) {
        proxy->handlers->visited(proxy->context, proc.job);
        host->approaching(host->context, proc.job);
    } else if (kind == NEWS_JOINED) {
        host->joined(host->context, proc, PROTOCOL_PMIX);
    } else if (kind == NEWS_FINALIZED) {
        host->finalized(host->context, proc);
    } else if (kind == NEWS_ABORTED) {
        host->aborted(host->context, proc, number);
    } else if (kind == NEWS_SAYS) {
        host->says(host->context, proc, text);
    } else {
        problem_t problem;
        problem_set(&problem, number, "%s", text);
        proxy->handlers->faltered(proxy->context);
        host->failed(host->context, proc.job, &problem);
    }
}

static void take_fence(proxy_t *proxy, unpacker_t *in)
{
    replier_t replier = take_ticket(proxy, in);
    const char *purpose = unpack_text(in);
    size_t count;
    proc_t *procs = procs_unpack(in, &count);
    proxy->handlers->fence(proxy->context,
                           &(fence_request_t){purpose, procs, count, .contribution = in->rest},
                           replier);
    free(procs);
}

static void take_question_for_head(proxy_t *proxy, unpacker_t *in)
{
    replier_t replier = take_ticket(proxy, in);
    message_type_t type = unpack_below(in, MESSAGE_TYPES);
    proc_t asker = proc_unpack(in);
    proxy->host->ask_head(proxy->host->context, type, asker, in->rest, replier);
}

static void on_message(void *context, message_t *message)
{
    proxy_t *proxy = context;
    unpacker_t *in = &message->body;
    if (message->type == MSG_ANNEX_NEWS) {
        take_news(proxy, in);
    } else if (message->type == MSG_ANNEX_FENCE) {
        take_fence(proxy, in);
    } else if (message->type == MSG_ANNEX_ASK) {
        take_question_for_head(proxy, in);
    } else if (message->type == MSG_ANNEX_FETCH) {
        replier_t replier = take_ticket(proxy, in);
        proxy->handlers->fetch(proxy->context, proc_unpack(in), replier);
    } else if (message->type == MSG_REPLY) {
        ticket_redeem(&proxy->tickets, in);
    } else if (message->type == MSG_NOTICE) {
        log_notice("%s", unpack_text(in));
    }
}

/* Either it is exiting, and how it does is the news, or it will be killed for its silence. */
static void on_closed(void *context, const char *why)
{
}

static void tick_later(proxy_t *proxy)
{
    if (param_seconds("errmgr_heartbeat_timeout") > 0)
        timer_set(proxy->ticker, param_seconds("errmgr_heartbeat_timeout") / TICKS_PER_TIMEOUT);
}

static void on_tick(void *context)
{
    proxy_t *proxy = context;
    proxy->silent_ticks = proxy->link && link_was_heard(proxy->link) ? 0 : proxy->silent_ticks + 1;
    if (proxy->silent_ticks >= TICKS_PER_TIMEOUT) {
        child_signal(proxy->pid, SIGKILL);
        return;
    }
    link_send_bare(proxy->link, MSG_HEARTBEAT);
    tick_later(proxy);
}

static void clear_up_after_process(proxy_t *proxy)
{
    proxy->pid = 0;
    proxy->silent_ticks = 0;
    timer_cancel(proxy->ticker);
    proxy_stop(proxy, false);
    for (question_t *question = proxy->questions; question; question = question->next)
        question->proxy = NULL;
    proxy->questions = NULL;
    tickets_cancel_all(&proxy->tickets);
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
    packer_t message = message_begin(MSG_ANNEX_OPEN);
    pack_text(&message, PACKAGE_VERSION);
    pack_u32(&message, proxy->host->self);
    fleet_pack(&message, proxy->host->fleet);
    pack_text(&message, proxy->folder);
    link_send(proxy->link, &message);
}

bool proxy_start(proxy_t *proxy, const char *folder, problem_t *problem)
{
    static const link_handlers_t handlers = {on_message, on_closed};
    char *program = installed_path("bin/rollcalld");
    int ends[2] = {-1, -1};
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0
                    ? child_spawn((char *[]){program, ANNEX_OPTION, NULL}, NULL,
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
    proxy->link = link_create(ends[0]);
    link_listen(proxy->link, MAX_FRAME_BYTES, &handlers, proxy);
    send_opening(proxy);
    tick_later(proxy);
    return true;
}

bool proxy_is_running(const proxy_t *proxy)
{
    return proxy->pid > 0;
}

static void turn_away(void *context, int fd, uint32_t job)
{
    const proxy_t *proxy = context;
    proxy->host->failed(proxy->host->context, job, proxy->why_given_up);
    close(fd);
}

void proxy_give_up(proxy_t *proxy, const problem_t *why)
{
    watch_enable(proxy->dialled, false);
    proxy->why_given_up = xmemdup(why, sizeof *why);
    if (proxy->socket.fd >= 0)
        proxy->gate = gate_open(proxy->socket.fd, &proxy->host->fleet->id, turn_away, proxy);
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
    if (!proxy->link)
        return;
    local_facts_t facts = proxy->host->local_facts(proxy->host->context, job->id);
    packer_t message = message_begin(MSG_ANNEX_JOB);
    pack_u8(&message, is_served);
    pack_u8(&message, facts.crowded);
    pack_u32(&message, facts.first_node_rank);
    job_pack(&message, job);
    link_send(proxy->link, &message);
}

void proxy_expect_clients(proxy_t *proxy, uint32_t job)
{
    packer_t message = message_for_job(MSG_ANNEX_EXPECT, job);
    link_send(proxy->link, &message);
}

void proxy_catch_up(proxy_t *proxy)
{
    if (proxy->link)
        link_catch_up(proxy->link);
}

void proxy_serve(proxy_t *proxy, proc_t owner, replier_t replier)
{
    packer_t message = message_begin(MSG_ANNEX_FETCH);
    pack_u32(&message, ticket_issue(&proxy->tickets, owner.job, replier));
    proc_pack(&message, owner);
    link_send(proxy->link, &message);
}

void proxy_forget_job(proxy_t *proxy, uint32_t job)
{
    tickets_cancel(&proxy->tickets, job);
    packer_t message = message_for_job(MSG_FORGET, job);
    link_send(proxy->link, &message);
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
                       .socket = gate_listen(),
                       .ticker = watch_timer(on_tick, proxy)};
    if (proxy->socket.fd >= 0)
        proxy->dialled = watch_fd(proxy->socket.fd, EV_READ, handlers->wanted, context);
    return proxy;
}

void proxy_destroy(proxy_t *proxy)
{
    watch_destroy(proxy->dialled);
    watch_destroy(proxy->ticker);
    fd_close(&proxy->socket.fd);
    gate_close(proxy->gate);
    free(proxy->why_given_up);
    free(proxy);
}
