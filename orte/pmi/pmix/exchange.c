/* A host's contribution is two blobs. The second has its ranks' data as archive segments. The
 * first is empty unless one of its ranks has replaced a value: it is then libpmix's own
 * contribution, as storing that is the only way to make another libpmix drop the old value. */
#include "orte/pmi/pmix/exchange.h"

#include "opal/util/containers.h"
#include "orte/pmi/archive.h"
#include "orte/pmi/pmix/commits.h"
#include "orte/pmi/pmix/site.h"

typedef struct result {
    proc_t *procs;
    size_t proc_count;
    archive_t *archive;
    struct result *prev, *next;
} result_t;

/* The latest first. Each fence has all of its ranks' data, so it replaces the one before it among
 * the same ranks. */
static result_t *results;

typedef struct {
    const fence_request_t *request;
    bool collects;
    replier_t replier;
} lazy_fence_t;

bool exchange_is_lazy(const proc_t *procs, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (procs[i].job != procs[0].job)
            return false;
    const job_t *job = count > 0 ? host_find_job(site.host, procs[0].job) : NULL;
    return job && job_is_lazy(job);
}

static void drop_result(result_t *result)
{
    DL_DELETE(results, result);
    archive_destroy(result->archive);
    free(result->procs);
    free(result);
}

static void keep_result(const fence_request_t *request, archive_t *archive)
{
    size_t size = request->proc_count * sizeof(proc_t);
    result_t *result, *next;
    DL_FOREACH_SAFE (results, result, next)
        if (result->proc_count == request->proc_count &&
            memcmp(result->procs, request->procs, size) == 0)
            drop_result(result);
    result = NEW(result_t);
    *result = (result_t){.procs = xmemdup(request->procs, size),
                         .proc_count = request->proc_count,
                         .archive = archive};
    DL_PREPEND(results, result);
}

static bool split_result(span_t contributions, packer_t *for_library, archive_t *archive)
{
    unpacker_t in = {.rest = contributions};
    while (in.rest.size > 0 && !in.failed) {
        span_t native = unpack_blob(&in);
        pack_raw(for_library, native.data, native.size);
        if (!archive_add(archive, unpack_blob(&in)))
            return false;
    }
    return !in.failed;
}

static void on_result(void *context, const reply_t *reply)
{
    lazy_fence_t *fence = context;
    const fence_request_t *request = fence->request;
    packer_t for_library = {0};
    archive_t *archive = archive_create();
    unsigned status =
        split_result(reply->data, &for_library, archive) ? reply->status : REPLY_FAILED;
    if (status == REPLY_OK && fence->collects && host_find_job(site.host, request->procs[0].job))
        keep_result(request, archive);
    else
        archive_destroy(archive);
    bytes_t *data = packer_finish(&for_library);
    reply_to(fence->replier, &(reply_t){.status = status, .data = span_of(data)});
    bytes_unref(data);
    free(fence);
}

static void on_gathered(void *context, const reply_t *reply)
{
    lazy_fence_t *fence = context;
    fence_request_t request = *fence->request;
    span_t native = !fence->collects || commits_may_be_outdated(request.procs[0].job)
                        ? request.contribution
                        : (span_t){0};
    packer_t packer = {0};
    if (native.size > 0 || reply->data.size > 0) {
        pack_blob(&packer, native.data, native.size);
        pack_blob(&packer, reply->data.data, reply->data.size);
    }
    bytes_t *contribution = packer_finish(&packer);
    request.contribution = span_of(contribution);
    site.host->request(site.host->context, &(message_t){.type = MSG_FENCE, .fence = request},
                       (replier_t){on_result, fence});
    bytes_unref(contribution);
}

/* A fence without data gathers from no ranks, and so cannot overtake one that began before it. */
void exchange_fence(const fence_request_t *request, bool collects, replier_t replier)
{
    lazy_fence_t *fence = NEW(lazy_fence_t);
    *fence = (lazy_fence_t){.request = request, .collects = collects, .replier = replier};
    commits_gather(request->procs, collects ? request->proc_count : 0,
                   (replier_t){on_gathered, fence});
}

bool exchange_find(proc_t owner, span_t *data)
{
    bytes_t *key = commit_key(owner);
    const result_t *result = results;
    while (result && !(result->procs[0].job == owner.job &&
                       archive_find(result->archive, span_of(key), data)))
        result = result->next;
    bytes_unref(key);
    return result != NULL;
}

void exchange_forget_job(uint32_t job)
{
    result_t *result, *next;
    DL_FOREACH_SAFE (results, result, next)
        if (result->procs[0].job == job)
            drop_result(result);
    commits_forget_job(job);
}
