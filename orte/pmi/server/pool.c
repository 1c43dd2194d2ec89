#include "orte/pmi/server/pool.h"

#include "opal/mca/params.h"
#include "opal/util/containers.h"
#include "opal/util/loop.h"
#include "opal/util/text.h"
#include "orte/pmi/folder.h"
#include "orte/pmi/server/proxy.h"

/* Long enough for the next job of a script to be submitted. */
#define LINGER_SECONDS 1.0

typedef struct server server_t;

typedef struct {
    const job_t *job;
    server_t *server;   /* NULL if that has failed */
    bool has_connected; /* until then, it may have no use for PMIx */
    UT_hash_handle hh;
} assignment_t;

typedef struct {
    backend_t backend;
    const pmi_host_t *host;
    const char *tmpdir;
    assignment_t *jobs; /* every job that the daemon knows, in order */
    server_t *servers;
    server_t *open; /* to new jobs; may be NULL */
    uint32_t last_number;
} server_pool_t;

struct server {
    server_pool_t *pool;
    uint32_t number;
    proxy_t *proxy;
    size_t job_count;
    int64_t jobs_served;
    enum { UNTRIED, WORKING, GIVEN_UP } state; /* it is untried again when it is restarted */
    watch_t *idleness;
    server_t *prev, *next;
};

static assignment_t *find_job(const server_pool_t *pool, uint32_t job)
{
    assignment_t *assigned;
    HASH_FIND(hh, pool->jobs, &job, sizeof job, assigned);
    return assigned;
}

static server_t *server_of(const server_pool_t *pool, uint32_t job)
{
    const assignment_t *assigned = find_job(pool, job);
    return assigned ? assigned->server : NULL;
}

/* Of a rank, or of any of a job's. NULL if it does not run on this host. */
static server_t *server_of_proc(const server_pool_t *pool, proc_t proc)
{
    const assignment_t *assigned = find_job(pool, proc.job);
    if (!assigned)
        return NULL;
    const job_t *job = assigned->job;
    bool is_here = proc.rank == RANK_ALL
                       ? roster_count(&job->roster, pool->host->self) > 0
                       : proc.rank < job->map.size && job->map.host[proc.rank] == pool->host->self;
    return is_here ? assigned->server : NULL;
}

static void close_to_new_jobs(server_t *server)
{
    if (server->pool->open == server)
        server->pool->open = NULL;
}

static void server_destroy(server_t *server)
{
    server_pool_t *pool = server->pool;
    close_to_new_jobs(server);
    DL_DELETE(pool->servers, server);
    proxy_destroy(server->proxy);
    watch_destroy(server->idleness);
    free(server);
    pool->host->settled(pool->host->context);
}

static void unassign(assignment_t *assigned)
{
    server_t *server = assigned->server;
    assigned->server = NULL;
    if (server && --server->job_count == 0)
        timer_set(server->idleness, server == server->pool->open ? LINGER_SECONDS : 0);
}

/* Only the jobs that were using it fail. For the others it is started again, unless it has never
 * got as far as a rank. */
static void on_failed(void *context, const problem_t *problem)
{
    server_t *server = context;
    const pmi_host_t *host = server->pool->host;
    for (assignment_t *assigned = server->pool->jobs; assigned; assigned = assigned->hh.next) {
        if (assigned->server == server && assigned->has_connected) {
            host_fail_job(host, assigned->job->id, problem);
            unassign(assigned);
        }
    }
    server->state = server->state == WORKING ? UNTRIED : GIVEN_UP;
    if (server->job_count == 0) {
        server_destroy(server);
    } else if (server->state == GIVEN_UP) {
        close_to_new_jobs(server);
        proxy_give_up(server->proxy, problem);
    }
}

/* If that fails, the server may be gone. */
static bool ensure_running(server_t *server)
{
    if (server->state == GIVEN_UP || proxy_is_running(server->proxy))
        return server->state != GIVEN_UP;
    problem_t problem;
    const char *folder = folder_get(server->pool->tmpdir, &problem);
    if (!folder || !proxy_start(server->proxy, folder, &problem)) {
        on_failed(server, &problem);
        return false;
    }
    for (const assignment_t *assigned = server->pool->jobs; assigned; assigned = assigned->hh.next)
        proxy_learn_job(server->proxy, assigned->job, assigned->server == server);
    return true;
}

static void serve(backend_t *backend, proc_t owner, replier_t replier)
{
    server_t *server = server_of_proc((server_pool_t *) backend, owner);
    if (server && ensure_running(server))
        proxy_serve(server->proxy, owner, replier);
    else
        reply_with_status(replier, REPLY_NOT_FOUND);
}

static void on_wanted(void *server)
{
    ensure_running(server);
}

static void on_connected(void *context, uint32_t job)
{
    server_t *server = context;
    assignment_t *assigned = find_job(server->pool, job);
    server->state = WORKING;
    if (!assigned || assigned->has_connected)
        return;
    assigned->has_connected = true;
    if (++server->jobs_served >= server->pool->host->fleet->params.pmi_jobs_per_server)
        close_to_new_jobs(server);
}

static void on_failed_job(void *server)
{
    close_to_new_jobs(server);
}

static bool serves_any(const server_t *server, const proc_t *procs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (server_of_proc(server->pool, procs[i]) == server)
            return true;
    return false;
}

static uint32_t count_other_servers(const server_t *server, const fence_request_t *fence)
{
    uint32_t count = 0;
    for (const server_t *other = server->pool->servers; other; other = other->next)
        count += other != server && serves_any(other, fence->procs, fence->proc_count);
    return count;
}

static void on_request(void *context, message_t *request, replier_t replier)
{
    const server_t *server = context;
    server_pool_t *pool = server->pool;
    if (request->type == MSG_FENCE) {
        request->fence.server = server->number;
        request->fence.other_servers = count_other_servers(server, &request->fence);
    }
    proc_t owner = {request->job, request->rank};
    const server_t *holder = request->type == MSG_FETCH ? server_of_proc(pool, owner) : NULL;
    if (holder && holder != server)
        serve(&pool->backend, owner, replier);
    else
        pool->host->request(pool->host->context, request, replier);
}

static void retire(server_t *server, bool at_once)
{
    close_to_new_jobs(server);
    if (proxy_is_running(server->proxy))
        proxy_stop(server->proxy, at_once);
    else
        server_destroy(server);
}

static void on_idle(void *server)
{
    retire(server, false);
}

static server_t *server_create(server_pool_t *pool)
{
    static const proxy_handlers_t handlers = {.wanted = on_wanted,
                                              .connected = on_connected,
                                              .failed_job = on_failed_job,
                                              .request = on_request,
                                              .exited = on_failed};
    server_t *server = NEW(server_t);
    *server = (server_t){.pool = pool,
                         .number = ++pool->last_number,
                         .proxy = proxy_create(pool->host, &handlers, server),
                         .idleness = watch_timer(pool->host->loop, on_idle, server)};
    DL_APPEND(pool->servers, server);
    return server;
}

static void learn_job(backend_t *backend, const job_t *job)
{
    server_pool_t *pool = (server_pool_t *) backend;
    server_t *server = server_of(pool, job->parent.job);
    if (!server && job_shares_store(job)) /* libpmix chooses its stores as it starts */
        server = server_create(pool);
    else if (!server)
        server = pool->open = pool->open ? pool->open : server_create(pool);
    server->job_count++;
    timer_cancel(server->idleness);
    assignment_t *assigned = NEW(assignment_t);
    *assigned = (assignment_t){.job = job, .server = server};
    HASH_ADD_KEYPTR(hh, pool->jobs, &job->id, sizeof job->id, assigned);
    for (const server_t *each = pool->servers; each; each = each->next)
        proxy_learn_job(each->proxy, job, each == server);
}

static unsigned port(backend_t *backend, uint32_t job)
{
    const server_t *server = server_of((server_pool_t *) backend, job);
    return server ? proxy_port(server->proxy) : 0;
}

static void expect_clients(backend_t *backend, uint32_t job)
{
    server_t *server = server_of((server_pool_t *) backend, job);
    if (server && ensure_running(server))
        proxy_expect_clients(server->proxy, job);
}

static void open_store(backend_t *backend, uint32_t job, replier_t replier)
{
    server_t *server = server_of((server_pool_t *) backend, job);
    if (server && ensure_running(server))
        proxy_open_store(server->proxy, job, replier);
    else
        reply_with_status(replier, REPLY_FAILED);
}

static void deliver(backend_t *backend, const notification_t *event)
{
    server_t *server, *next;
    DL_FOREACH_SAFE (((server_pool_t *) backend)->servers, server, next)
        if (serves_any(server, event->targets, event->target_count) && ensure_running(server))
            proxy_deliver(server->proxy, event);
}

static void catch_up(backend_t *backend, uint32_t job)
{
    const server_t *server = server_of((server_pool_t *) backend, job);
    if (server)
        proxy_catch_up(server->proxy);
}

static void forget_job(backend_t *backend, uint32_t job)
{
    server_pool_t *pool = (server_pool_t *) backend;
    assignment_t *assigned = find_job(pool, job);
    if (!assigned)
        return;
    for (const server_t *each = pool->servers; each; each = each->next)
        proxy_forget_job(each->proxy, job);
    unassign(assigned);
    HASH_DEL(pool->jobs, assigned);
    free(assigned);
}

static bool wind_up(backend_t *backend, bool at_once)
{
    server_pool_t *pool = (server_pool_t *) backend;
    server_t *server, *next;
    DL_FOREACH_SAFE (pool->servers, server, next)
        retire(server, at_once);
    return !pool->servers;
}

backend_t *server_pool_create(const pmi_host_t *host, const char *tmpdir)
{
    server_pool_t *pool = NEW(server_pool_t);
    *pool = (server_pool_t){.backend = {.learn_job = learn_job,
                                        .port = port,
                                        .expect_clients = expect_clients,
                                        .open_store = open_store,
                                        .deliver = deliver,
                                        .catch_up = catch_up,
                                        .is_reading = NULL,
                                        .serve = serve,
                                        .forget_job = forget_job,
                                        .wind_up = wind_up},
                            .host = host,
                            .tmpdir = tmpdir};
    return &pool->backend;
}
