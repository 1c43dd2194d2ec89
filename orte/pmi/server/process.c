#include "orte/pmi/server/process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "opal/mca/params.h"
#include "opal/sys/children.h"
#include "opal/util/bounds.h"
#include "opal/util/containers.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/net/stream.h"
#include "orte/pmi/embedded.h"
#include "orte/pmi/folder.h"
#include "orte/runtime/params.h"

typedef struct {
    hosted_job_t hosted;
    UT_hash_handle hh;
} known_job_t;

static struct {
    link_t *link; /* NULL once it has closed */
    int listener;
    fleet_t fleet;
    char *tmpdir;
    pmi_host_t host;
    backend_t *backend;
    known_job_t *jobs;
    requests_t *requests;
} server;

static known_job_t *look_up(uint32_t id)
{
    known_job_t *known;
    HASH_FIND(hh, server.jobs, &id, sizeof id, known);
    return known;
}

static hosted_job_t find_job(void *unused, uint32_t id)
{
    const known_job_t *known = look_up(id);
    return known ? known->hosted : (hosted_job_t){0};
}

static uint32_t next_job(void *unused, uint32_t previous)
{
    const known_job_t *known = previous ? look_up(previous)->hh.next : server.jobs;
    return known ? known->hosted.job->id : 0;
}

/* It is written before the rank is answered, so the daemon can have it when the rank exits. */
static void notify(void *unused, uint32_t job, const rank_event_t *event)
{
    link_send(server.link, &(message_t){.type = MSG_RANK_EVENT, .job = job, .event = *event});
    link_flush(server.link);
}

static void settled(void *unused)
{
    if (!server.link && (!server.backend || server.backend->wind_up(server.backend, false)))
        loop_stop(server.host.loop);
}

/* The daemon answers every request. But libpmix frees a fetch with its job, so that must be failed
 * before the job is removed. */
static void request(void *unused, const message_t *message, replier_t replier)
{
    problem_t problem;
    if (!message_check_size(message, &problem)) {
        host_fail_job(&server.host,
                      message->type == MSG_FENCE ? message->fence.procs[0].job : message->job,
                      &problem);
        reply_with_status(replier, REPLY_FAILED);
        return;
    }
    message_t numbered = *message;
    numbered.request = requests_add(server.requests, DAEMON_HEAD,
                                    message->type == MSG_FETCH ? message->job : 0, replier);
    link_send(server.link, &numbered);
}

static void send_notice(void *unused, const char *line)
{
    link_send(server.link, &(message_t){.type = MSG_NOTICE, .text = line});
}

static bool take_opening(message_t *message)
{
    welcome_t *welcome = &message->welcome;
    if (message->type != MSG_SERVER_OPEN || !same_text(welcome->version, PACKAGE_VERSION) ||
        !fleet_decode_hosts(&welcome->fleet, welcome->hosts))
        return false;
    server.fleet = welcome->fleet;
    welcome->fleet = (fleet_t){0};
    server.host.self = welcome->daemon;
    server.tmpdir = xstrdup(welcome->folder);
    link_set_fleet_size(server.link, server.fleet.size);
    server.backend = embedded_create(&server.host, server.tmpdir, server.listener);
    return true;
}

static void take_job(message_t *message)
{
    job_t *job = message->launch.job;
    message->launch.job = NULL;
    known_job_t *known = NEW(known_job_t);
    known->hosted = (hosted_job_t){
        .job = job, .facts = message->launch.facts, .is_served = message->launch.is_served};
    HASH_ADD_KEYPTR(hh, server.jobs, &job->id, sizeof job->id, known);
    server.backend->learn_job(server.backend, job);
}

static void forget(known_job_t *known)
{
    if (!known)
        return;
    requests_fail_job(server.requests, known->hosted.job->id);
    server.backend->forget_job(server.backend, known->hosted.job->id);
    HASH_DEL(server.jobs, known);
    job_destroy((job_t *) known->hosted.job);
    free(known);
}

static void on_served(void *number, const reply_t *reply)
{
    bool fits = reply->data.size <= MAX_PAYLOAD_BYTES;
    link_send(server.link,
              &(message_t){.type = MSG_REPLY,
                           .request = (uint32_t) (uintptr_t) number,
                           .reply = fits ? *reply : (reply_t){.status = REPLY_FAILED}});
}

static void on_closed(void *unused, const char *why)
{
    if (!server.backend) {
        log_notice("Rollcall " PACKAGE_VERSION
                   " has been installed since these daemons were started; restart them");
        link_flush(server.link);
    }
    link_destroy(server.link);
    server.link = NULL;
    while (server.jobs)
        forget(server.jobs);
    settled(NULL);
}

static void on_message(void *unused, message_t *message)
{
    if (!server.backend) {
        if (!take_opening(message))
            on_closed(NULL, NULL);
    } else if (message->type == MSG_SERVER_JOB) {
        take_job(message);
    } else if (message->type == MSG_SERVER_EXPECT) {
        server.backend->expect_clients(server.backend, message->job);
    } else if (message->type == MSG_SERVER_STORE) {
        server.backend->open_store(server.backend, message->job,
                                   (replier_t){on_served, (void *) (uintptr_t) message->request});
    } else if (message->type == MSG_EVENT) {
        server.backend->deliver(server.backend, &message->notification);
    } else if (message->type == MSG_FORGET) {
        forget(look_up(message->job));
    } else if (message->type == MSG_HEARTBEAT) {
        link_send(server.link, message);
    } else if (message->type == MSG_REPLY) {
        requests_settle(server.requests, message);
    } else if (message->type == MSG_FETCH) {
        server.backend->serve(server.backend, (proc_t){message->job, message->rank},
                              (replier_t){on_served, (void *) (uintptr_t) message->request});
    }
}

int server_process_run(loop_t *loop)
{
    static const link_handlers_t handlers = {.message = on_message, .closed = on_closed};
    /* A scheduler may signal every process of a job. The daemon decides when this one ends. */
    sigset_t for_ranks = signals_catchable(true);
    sigprocmask(SIG_BLOCK, &for_ranks, NULL);
    prctl(PR_SET_NAME, "rollcall-pmix");
    children_init(loop, NULL, NULL); /* for the limit on open files */
    server.host = (pmi_host_t){.context = NULL,
                               .loop = loop,
                               .fleet = &server.fleet,
                               .find_job = find_job,
                               .next_job = next_job,
                               .notify = notify,
                               .request = request,
                               .settled = settled};
    server.requests = requests_create();
    server.listener = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    server.link = stream_link(loop, STDIN_FILENO);
    link_listen(server.link, MAX_FRAME_BYTES, &handlers, NULL);
    log_set_sink(send_notice, NULL);
    loop_run(loop);
    folder_remove();
    return server.backend ? 0 : STATUS_RUNTIME;
}
