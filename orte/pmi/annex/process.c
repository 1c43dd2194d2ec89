/* The annex's own process: a host for libpmix that passes everything on to the daemon. */
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "opal/mca/params.h"
#include "opal/util/bounds.h"
#include "opal/util/children.h"
#include "opal/util/containers.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/oob/link.h"
#include "orte/pmi/annex/annex.h"
#include "orte/pmi/backend.h"
#include "orte/pmi/folder.h"
#include "orte/runtime/params.h"

typedef struct {
    job_t *job;
    local_facts_t facts;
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
    tickets_t tickets;
} annex;

static known_job_t *look_up(uint32_t id)
{
    known_job_t *known;
    HASH_FIND(hh, annex.jobs, &id, sizeof id, known);
    return known;
}

static const job_t *find_job(void *unused, uint32_t id)
{
    return look_up(id) ? look_up(id)->job : NULL;
}

static local_facts_t local_facts(void *unused, uint32_t id)
{
    return look_up(id)->facts;
}

static void starting_threads(void *unused)
{
}

/* It is written before the rank is answered, so the daemon can have it when the rank exits. */
static void send_news(annex_news_t kind, proc_t proc, int number, const char *text)
{
    packer_t message = message_begin(MSG_ANNEX_NEWS);
    pack_u32(&message, kind);
    proc_pack(&message, proc);
    pack_u32(&message, (uint32_t) number);
    pack_text(&message, text);
    link_send(annex.link, &message);
    link_flush(annex.link);
}

static void approaching(void *unused, uint32_t job)
{
    send_news(NEWS_APPROACHING, (proc_t){job, RANK_ALL}, 0, NULL);
}

static void joined(void *unused, proc_t proc, protocol_t always_pmix)
{
    send_news(NEWS_JOINED, proc, 0, NULL);
}

static void finalized(void *unused, proc_t proc)
{
    send_news(NEWS_FINALIZED, proc, 0, NULL);
}

static void aborted(void *unused, proc_t proc, int code)
{
    send_news(NEWS_ABORTED, proc, code, NULL);
}

static void says(void *unused, proc_t proc, const char *text)
{
    send_news(NEWS_SAYS, proc, 0, text);
}

static void failed(void *unused, uint32_t job, const problem_t *problem)
{
    send_news(NEWS_FAILED, (proc_t){job, RANK_ALL}, problem->status, problem->text);
}

static void settled(void *unused)
{
    if (!annex.link && (!annex.backend || annex.backend->wind_up(annex.backend, false)))
        loop_stop();
}

/* The daemon answers every request. But one that libpmix frees with a job must be failed before
 * that job is removed, so it names the job. */
static packer_t begin_request(message_type_t type, uint32_t job, replier_t replier)
{
    packer_t message = message_begin(type);
    pack_u32(&message, ticket_issue(&annex.tickets, job, replier));
    return message;
}

static void fence(void *unused, const fence_request_t *request, replier_t replier)
{
    packer_t message = begin_request(MSG_ANNEX_FENCE, 0, replier);
    pack_text(&message, request->purpose);
    procs_pack(&message, request->procs, request->proc_count);
    pack_raw(&message, request->contribution.data, request->contribution.size);
    link_send(annex.link, &message);
}

static void fetch(void *unused, proc_t owner, replier_t replier)
{
    packer_t message = begin_request(MSG_ANNEX_FETCH, owner.job, replier);
    proc_pack(&message, owner);
    link_send(annex.link, &message);
}

static void ask_head(void *unused, message_type_t type, proc_t asker, span_t body,
                     replier_t replier)
{
    packer_t message = begin_request(MSG_ANNEX_ASK, 0, replier);
    pack_u32(&message, type);
    proc_pack(&message, asker);
    pack_raw(&message, body.data, body.size);
    link_send(annex.link, &message);
}

static void send_notice(void *unused, const char *line)
{
    packer_t message = message_begin(MSG_NOTICE);
    pack_text(&message, line);
    link_send(annex.link, &message);
}

static void take_opening(unpacker_t *in)
{
    const char *version = unpack_text(in);
    if (!same_text(version, PACKAGE_VERSION)) {
        log_notice("these daemons are Rollcall %s, but " PACKAGE_VERSION
                   " has been installed since; restart them",
                   version);
        in->failed = true;
        return;
    }
    annex.host = (pmi_host_t){.fleet = &annex.fleet,
                              .self = unpack_u32(in),
                              .find_job = find_job,
                              .local_facts = local_facts,
                              .starting_threads = starting_threads,
                              .approaching = approaching,
                              .joined = joined,
                              .finalized = finalized,
                              .aborted = aborted,
                              .says = says,
                              .failed = failed,
                              .settled = settled,
                              .fence = fence,
                              .fetch = fetch,
                              .ask_head = ask_head};
    fleet_unpack(in, &annex.fleet);
    annex.tmpdir = unpack_optional_text(in);
    in->failed |= annex.host.self >= annex.fleet.tree.size;
    runtime_declare_params();
    params_import(&annex.fleet.params);
    annex.backend = resident_create(&annex.host, annex.tmpdir, annex.listener);
}

static void take_job(unpacker_t *in)
{
    local_facts_t facts = {.served = unpack_u8(in)};
    facts.crowded = unpack_u8(in);
    facts.first_node_rank = unpack_u32(in);
    job_t *job = job_unpack(in, annex.fleet.tree.size);
    if (!job)
        return;
    known_job_t *known = NEW(known_job_t);
    *known = (known_job_t){.job = job, .facts = facts};
    HASH_ADD_KEYPTR(hh, annex.jobs, &job->id, sizeof job->id, known);
    annex.backend->learn_job(annex.backend, job);
}

static void forget(known_job_t *known)
{
    if (!known)
        return;
    tickets_cancel(&annex.tickets, known->job->id);
    annex.backend->forget_job(annex.backend, known->job->id);
    HASH_DEL(annex.jobs, known);
    job_destroy(known->job);
    free(known);
}

static void on_served(void *ticket, reply_t status, span_t data)
{
    packer_t message = reply_message((uint32_t) (uintptr_t) ticket, status, data);
    link_send(annex.link, &message);
}

static void on_closed(void *unused, const char *why)
{
    link_destroy(annex.link);
    annex.link = NULL;
    while (annex.jobs)
        forget(annex.jobs);
    settled(NULL);
}

static void on_message(void *unused, message_t *message)
{
    unpacker_t *in = &message->body;
    if (!annex.backend) {
        take_opening(in);
    } else if (message->type == MSG_ANNEX_JOB) {
        take_job(in);
    } else if (message->type == MSG_ANNEX_EXPECT) {
        annex.backend->expect_clients(annex.backend, unpack_u32(in));
    } else if (message->type == MSG_FORGET) {
        forget(look_up(unpack_u32(in)));
    } else if (message->type == MSG_HEARTBEAT) {
        link_send_bare(annex.link, MSG_HEARTBEAT);
    } else if (message->type == MSG_REPLY) {
        ticket_redeem(&annex.tickets, in);
    } else if (message->type == MSG_ANNEX_FETCH) {
        replier_t replier = {on_served, (void *) (uintptr_t) unpack_u32(in)};
        annex.backend->serve(annex.backend, proc_unpack(in), replier);
    }
    if (in->failed)
        on_closed(NULL, NULL);
}

int annex_run(void)
{
    static const link_handlers_t handlers = {on_message, on_closed};
    /* A scheduler may signal every process of a job. The daemon decides when this one ends. */
    sigset_t for_ranks = signals_catchable(true);
    sigprocmask(SIG_BLOCK, &for_ranks, NULL);
    prctl(PR_SET_NAME, "rollcall-pmix");
    children_init(NULL, NULL); /* for the limit on open files */
    annex.listener = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    annex.link = link_create(STDIN_FILENO);
    link_listen(annex.link, MAX_FRAME_BYTES, &handlers, NULL);
    log_set_sink(send_notice, NULL);
    loop_run();
    folder_remove();
    return annex.backend ? 0 : STATUS_RUNTIME;
}
