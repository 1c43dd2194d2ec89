/* Keeps each session's mounts and store on this host, and has its ranks enter the mounts. */
#include "opal/mca/components.h"
#include "opal/util/containers.h"
#include "orte/features/cache/filesystem.h"
#include "orte/hooks/hooks.h"
#include "orte/odls/mounts.h"

typedef struct cached {
    uint32_t session;
    strv_t folders;
    item_store_t *store;
    mounting_t *mounting; /* or NULL, once that is over */
    asking_t asking;      /* the latest, as the head may ask again */
    char *failure;
    namespaces_t namespaces;
    filesystem_t *filesystems[MOST_MOUNTS]; /* or NULL */
    struct cached *prev, *next;
} cached_t;

static struct {
    const daemon_parts_t *daemon;
    const filesystem_module_t *fuse; /* once it has been loaded */
    cached_t *sessions;
} host;

static cached_t *find(uint32_t session)
{
    cached_t *cached;
    DL_SEARCH_SCALAR(host.sessions, cached, session, session);
    return cached;
}

static void unmount(cached_t *cached)
{
    for (size_t i = 0; i < MOST_MOUNTS && cached->filesystems[i]; i++) {
        host.fuse->destroy(cached->filesystems[i]);
        cached->filesystems[i] = NULL;
    }
    namespaces_close(&cached->namespaces);
}

static void cached_destroy(cached_t *cached)
{
    DL_DELETE(host.sessions, cached);
    mounting_cancel(cached->mounting);
    unmount(cached);
    item_store_destroy(cached->store);
    strv_clear(&cached->folders);
    free(cached->failure);
    free(cached);
}

static void answer_opening(const cached_t *cached)
{
    host_notes_t notes = {0};
    if (cached->failure)
        host_notes_add(&notes, host.daemon->self, cached->failure);
    reducer_answer(cached->asking, &notes);
}

static bool serve(cached_t *cached, mounts_t *mounts)
{
    cached->namespaces = mounts->namespaces;
    mounts->namespaces = NO_NAMESPACES;
    for (uint32_t i = 0; i < cached->folders.count; i++) {
        cached->filesystems[i] = host.fuse->create(host.daemon->loop, cached->store,
                                                   cached->folders.items[i], i, mounts->devices[i]);
        mounts->devices[i] = -1;
        if (!cached->filesystems[i])
            return false;
    }
    return true;
}

static void on_mounted(void *context, mounts_t *mounts, const char *failure)
{
    cached_t *cached = context;
    cached->mounting = NULL;
    if (failure || !serve(cached, mounts)) {
        cached->failure = xstrdup(failure ? failure : "libfuse has refused the mount");
        unmount(cached);
    }
    answer_opening(cached);
}

static cached_t *cached_create(const cache_opening_t *opening)
{
    cached_t *cached = NEW(cached_t);
    *cached = (cached_t){.session = opening->session,
                         .store = item_store_create(host.daemon, opening->session,
                                                    (uint64_t) opening->megabytes << 20),
                         .namespaces = NO_NAMESPACES};
    strv_extend(&cached->folders, opening->folders.items);
    DL_APPEND(host.sessions, cached);
    problem_t problem;
    if (host.fuse || (host.fuse = plugin_load_installed("rollcall_fuse.so",
                                                        "rollcall_filesystem_module", &problem)))
        cached->mounting = mounting_start(host.daemon->loop, &cached->folders, on_mounted, cached);
    else
        cached->failure = xasprintf("it needs libfuse 3 (%s)", problem.text);
    return cached;
}

static void open_cache(void *context, asking_t asking, const void *question)
{
    const cache_opening_t *opening = question;
    if (!ids_find(opening->daemons.items, opening->daemons.count, host.daemon->self)) {
        reducer_answer(asking, NULL);
        return;
    }
    cached_t *cached = find(opening->session);
    cached = cached ? cached : cached_create(opening);
    cached->asking = asking;
    if (!cached->mounting)
        answer_opening(cached);
}

static void close_cache(void *context, asking_t asking, const void *session)
{
    cached_t *cached = find(*(const uint32_t *) session);
    cache_usage_t usage = {.bytes = cached ? item_store_bytes_used(cached->store) : 0};
    if (cached)
        cached_destroy(cached);
    reducer_answer(asking, &usage);
}

static void on_message(void *context, message_t *message)
{
    const cached_t *cached = find(((item_message_t *) message->payload)->session);
    if (cached)
        item_store_take(cached->store, message);
}

static void *create(daemon_parts_t *daemon)
{
    static const handler_t from_head[] = {{MSG_CACHE_BEGIN, on_message},
                                          {MSG_CACHE_ITEM, on_message},
                                          {0}},
                           from_peers[] = {{MSG_CACHE_REQUEST, on_message}, {0}};
    host.daemon = daemon;
    bulk_listen(daemon->bulk, from_head, NULL);
    dataplane_listen(daemon->plane, from_peers, NULL);
    reducer_respond(daemon->reducer, &cache_open_question, open_cache, NULL);
    reducer_respond(daemon->reducer, &cache_close_question, close_cache, NULL);
    return &host;
}

static void destroy(void *state)
{
    cached_t *cached, *next;
    DL_FOREACH_SAFE (host.sessions, cached, next)
        cached_destroy(cached);
}

/* A job's state is the job, since a session that ends in a hurry may close its cache first. */

static cached_t *cache_of(const local_job_t *job)
{
    return find(local_job_description(job)->numbering.session);
}

static void *create_for_job(local_job_t *job)
{
    return cache_of(job) ? job : NULL;
}

static void choose_namespaces(void *job, namespaces_t *namespaces)
{
    if (cache_of(job))
        *namespaces = cache_of(job)->namespaces;
}

static const char *stuck_path(void *job, double seconds)
{
    const cached_t *cached = cache_of(job);
    const char *path = NULL;
    for (size_t i = 0; cached && !path && i < MOST_MOUNTS && cached->filesystems[i]; i++)
        path = host.fuse->stuck_path(cached->filesystems[i], seconds);
    return path;
}

DAEMON_HOOKS(cache, .create = create, .destroy = destroy,
             .job = {.create = create_for_job,
                     .choose_namespaces = choose_namespaces,
                     .stuck_path = stuck_path})
