/* Which annex serves which job. New jobs go to the newest, until that has served its share; a
 * spawned job goes to its parent's. An annex is stopped when it has had no job for a moment. */
#include "opal/mca/params.h"
#include "opal/util/containers.h"
#include "opal/util/loop.h"
#include "opal/util/text.h"
#include "orte/pmi/annex/proxy.h"
#include "orte/pmi/backend.h"
#include "orte/pmi/folder.h"

/* Long enough for the next job of a script to be submitted. */
#define LINGER_SECONDS 1.0

typedef struct annex annex_t;

typedef struct {
    const job_t *job;
    annex_t *annex;   /* NULL if that has failed */
    bool has_visited; /* until then, it may have no use for PMIx */
    UT_hash_handle hh;
} tenant_t;

typedef struct {
    backend_t backend;
    const pmi_host_t *host;
    const char *tmpdir;
    tenant_t *tenants; /* every job that the daemon knows, in order */
    annex_t *annexes;
    annex_t *open; /* to new jobs; may be NULL */
    uint32_t last_number;
} annex_pool_t;

struct annex {
    annex_pool_t *pool;
    uint32_t number;
    proxy_t *proxy;
    size_t tenant_count;
    int64_t jobs_served;
    bool has_worked; /* since it was last started */
    bool given_up;
    watch_t *idleness;
    annex_t *prev, *next;
};

static tenant_t *find_tenant(const annex_pool_t *pool, uint32_t job)
{
    tenant_t *tenant;
    HASH_FIND(hh, pool->tenants, &job, sizeof job, tenant);
    return tenant;
}

static annex_t *annex_of(const annex_pool_t *pool, uint32_t job)
{
    const tenant_t *tenant = find_tenant(pool, job);
    return tenant ? tenant->annex : NULL;
}

/* Of a rank, or of any of a job's. NULL if it does not run on this host. */
static annex_t *annex_of_proc(const annex_pool_t *pool, proc_t proc)
{
    const tenant_t *tenant = find_tenant(pool, proc.job);
    if (!tenant)
        return NULL;
    const job_t *job = tenant->job;
    bool is_here = proc.rank == RANK_ALL
                       ? roster_count(&job->roster, pool->host->self) > 0
                       : proc.rank < job->map.size && job->map.host[proc.rank] == pool->host->self;
    return is_here ? tenant->annex : NULL;
}

static void close_to_new_jobs(annex_t *annex)
{
    if (annex->pool->open == annex)
        annex->pool->open = NULL;
}

static void annex_destroy(annex_t *annex)
{
    annex_pool_t *pool = annex->pool;
    close_to_new_jobs(annex);
    DL_DELETE(pool->annexes, annex);
    proxy_destroy(annex->proxy);
    watch_destroy(annex->idleness);
    free(annex);
    pool->host->settled(pool->host->context);
}

static void evict(tenant_t *tenant)
{
    annex_t *annex = tenant->annex;
    tenant->annex = NULL;
    if (annex && --annex->tenant_count == 0)
        timer_set(annex->idleness, annex == annex->pool->open ? LINGER_SECONDS : 0);
}

/* Only the jobs that were using it fail. For the others it is started again, unless it has never
 * got as far as a rank. */
static void on_failed(void *context, const problem_t *problem)
{
    annex_t *annex = context;
    const pmi_host_t *host = annex->pool->host;
    for (tenant_t *tenant = annex->pool->tenants; tenant; tenant = tenant->hh.next) {
        if (tenant->annex == annex && tenant->has_visited) {
            host->failed(host->context, tenant->job->id, problem);
            evict(tenant);
        }
    }
    annex->given_up = !annex->has_worked;
    annex->has_worked = false;
    if (annex->tenant_count == 0) {
        annex_destroy(annex);
    } else if (annex->given_up) {
        close_to_new_jobs(annex);
        proxy_give_up(annex->proxy, problem);
    }
}

/* If that fails, the annex may be gone. */
static bool ensure_running(annex_t *annex)
{
    if (annex->given_up || proxy_is_running(annex->proxy))
        return !annex->given_up;
    problem_t problem;
    const char *folder = folder_get(annex->pool->tmpdir, &problem);
    if (!folder || !proxy_start(annex->proxy, folder, &problem)) {
        on_failed(annex, &problem);
        return false;
    }
    for (const tenant_t *tenant = annex->pool->tenants; tenant; tenant = tenant->hh.next)
        proxy_learn_job(annex->proxy, tenant->job, tenant->annex == annex);
    return true;
}

static void serve(backend_t *backend, proc_t owner, replier_t replier)
{
    annex_t *annex = annex_of_proc((annex_pool_t *) backend, owner);
    if (annex && ensure_running(annex))
        proxy_serve(annex->proxy, owner, replier);
    else
        reply_to(replier, REPLY_NOT_FOUND, (span_t){0});
}

static void on_wanted(void *annex)
{
    ensure_running(annex);
}

static void on_visited(void *context, uint32_t job)
{
    annex_t *annex = context;
    tenant_t *tenant = find_tenant(annex->pool, job);
    annex->has_worked = true;
    if (!tenant || tenant->has_visited)
        return;
    tenant->has_visited = true;
    if (++annex->jobs_served >= param_int("pmi_jobs_per_server"))
        close_to_new_jobs(annex);
}

static void on_faltered(void *annex)
{
    close_to_new_jobs(annex);
}

static void on_fence(void *context, fence_request_t *request, replier_t replier)
{
    const annex_t *annex = context, *other;
    request->server = annex->number;
    DL_FOREACH (annex->pool->annexes, other) {
        bool takes_part = false;
        for (size_t i = 0; other != annex && !takes_part && i < request->proc_count; i++)
            takes_part = annex_of_proc(annex->pool, request->procs[i]) == other;
        request->other_servers += takes_part;
    }
    annex->pool->host->fence(annex->pool->host->context, request, replier);
}

static void on_fetch(void *context, proc_t owner, replier_t replier)
{
    annex_pool_t *pool = ((annex_t *) context)->pool;
    const annex_t *holder = annex_of_proc(pool, owner);
    if (holder && holder != context)
        serve(&pool->backend, owner, replier);
    else
        pool->host->fetch(pool->host->context, owner, replier);
}

static void retire(annex_t *annex, bool at_once)
{
    close_to_new_jobs(annex);
    if (proxy_is_running(annex->proxy))
        proxy_stop(annex->proxy, at_once);
    else
        annex_destroy(annex);
}

static void on_idle(void *annex)
{
    retire(annex, false);
}

static annex_t *annex_create(annex_pool_t *pool)
{
    static const proxy_handlers_t handlers = {on_wanted, on_visited, on_faltered,
                                              on_fence,  on_fetch,   on_failed};
    annex_t *annex = NEW(annex_t);
    *annex = (annex_t){.pool = pool,
                       .number = ++pool->last_number,
                       .proxy = proxy_create(pool->host, &handlers, annex),
                       .idleness = watch_timer(on_idle, annex)};
    DL_APPEND(pool->annexes, annex);
    return annex;
}

static void learn_job(backend_t *backend, const job_t *job)
{
    annex_pool_t *pool = (annex_pool_t *) backend;
    annex_t *annex = annex_of(pool, job->parent.job);
    if (!annex)
        annex = pool->open = pool->open ? pool->open : annex_create(pool);
    annex->tenant_count++;
    timer_cancel(annex->idleness);
    tenant_t *tenant = NEW(tenant_t);
    *tenant = (tenant_t){.job = job, .annex = annex};
    HASH_ADD_KEYPTR(hh, pool->tenants, &job->id, sizeof job->id, tenant);
    for (const annex_t *each = pool->annexes; each; each = each->next)
        proxy_learn_job(each->proxy, job, each == annex);
}

static unsigned port(backend_t *backend, uint32_t job)
{
    const annex_t *annex = annex_of((annex_pool_t *) backend, job);
    return annex ? proxy_port(annex->proxy) : 0;
}

static void expect_clients(backend_t *backend, uint32_t job)
{
    annex_t *annex = annex_of((annex_pool_t *) backend, job);
    if (annex && ensure_running(annex))
        proxy_expect_clients(annex->proxy, job);
}

static void catch_up(backend_t *backend, uint32_t job)
{
    const annex_t *annex = annex_of((annex_pool_t *) backend, job);
    if (annex)
        proxy_catch_up(annex->proxy);
}

static void forget_job(backend_t *backend, uint32_t job)
{
    annex_pool_t *pool = (annex_pool_t *) backend;
    tenant_t *tenant = find_tenant(pool, job);
    if (!tenant)
        return;
    for (const annex_t *each = pool->annexes; each; each = each->next)
        proxy_forget_job(each->proxy, job);
    evict(tenant);
    HASH_DEL(pool->tenants, tenant);
    free(tenant);
}

static bool wind_up(backend_t *backend, bool at_once)
{
    annex_pool_t *pool = (annex_pool_t *) backend;
    annex_t *annex, *next;
    DL_FOREACH_SAFE (pool->annexes, annex, next)
        retire(annex, at_once);
    return !pool->annexes;
}

backend_t *annex_pool_create(const pmi_host_t *host, const char *tmpdir)
{
    annex_pool_t *pool = NEW(annex_pool_t);
    *pool = (annex_pool_t){
        .backend = {learn_job, port, expect_clients, catch_up, serve, forget_job, wind_up},
        .host = host,
        .tmpdir = tmpdir};
    return &pool->backend;
}
