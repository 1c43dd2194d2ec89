/* A host's contribution is two blobs. The second has its ranks' data as archive segments. The
 * first is empty unless one of its ranks has replaced a value: it is then libpmix's own
 * contribution, as storing that is the only way to make another libpmix drop the old value.
 *
 * libpmix merges the gets that wait for one rank, and names only the first one's key. So an answer
 * must have all that the rank had committed before its latest fence. A fence that collects nothing
 * therefore still has an empty entry for each rank whose collected data is out of date. */
#include "orte/pmi/pmix/exchange.h"

#include "opal/util/containers.h"
#include "orte/pmi/archive.h"
#include "orte/pmi/pmix/commits.h"
#include "orte/pmi/pmix/site.h"

typedef struct result {
    proc_t *procs;
    size_t proc_count;
    bool has_collected; /* if not, all its entries are empty */
    archive_t *archive;
    struct result *prev, *next;
} result_t;

/* The latest first. Each replaces those before it among the same ranks, except that collected data
 * is replaced only by collected data. */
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

static void keep_result(const lazy_fence_t *fence, archive_t *archive)
{
    const fence_request_t *request = fence->request;
    size_t size = request->proc_count * sizeof(proc_t);
    result_t *result, *next;
    DL_FOREACH_SAFE (results, result, next)
        if (result->proc_count == request->proc_count &&
            memcmp(result->procs, request->procs, size) == 0 &&
            (fence->collects || !result->has_collected))
            drop_result(result);
    result = NEW(result_t);
    *result = (result_t){.procs = xmemdup(request->procs, size),
                         .proc_count = request->proc_count,
                         .has_collected = fence->collects,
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
    if (status == REPLY_OK && (fence->collects || reply->data.size > 0) &&
        host_find_job(site.host, request->procs[0].job))
        keep_result(fence, archive);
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

static bytes_t *key_of(proc_t owner)
{
    packer_t key = {0};
    pack_u32(&key, owner.job);
    pack_u32(&key, owner.rank);
    return packer_finish(&key);
}

static bool find_in(const result_t *result, proc_t owner, span_t *data)
{
    bytes_t *key = key_of(owner);
    bool found =
        result->procs[0].job == owner.job && archive_find(result->archive, span_of(key), data);
    bytes_unref(key);
    return found;
}

static void write_data(archive_writer_t *writer, proc_t owner, span_t data)
{
    bytes_t *key = key_of(owner);
    archive_write(writer, span_of(key), data);
    bytes_unref(key);
}

static bool was_collected(proc_t owner)
{
    return exchange_find(owner, &(span_t){0});
}

/* A rank's own host has every result that another host may answer from. */
static void mark_if_changed(archive_writer_t *writer, proc_t owner, span_t data)
{
    span_t old;
    for (const result_t *result = results; result; result = result->next) {
        if (result->has_collected && find_in(result, owner, &old) && !same_bytes(old, data)) {
            write_data(writer, owner, span_of_text(""));
            return;
        }
    }
}

void exchange_fence(const fence_request_t *request, bool collects, replier_t replier)
{
    static const selection_t all_data = {.write = write_data},
                             changes = {.includes = was_collected, .write = mark_if_changed};
    lazy_fence_t *fence = NEW(lazy_fence_t);
    *fence = (lazy_fence_t){.request = request, .collects = collects, .replier = replier};
    commits_gather(request->procs, request->proc_count, collects ? &all_data : &changes,
                   (replier_t){on_gathered, fence});
}

bool exchange_find(proc_t owner, span_t *data)
{
    const result_t *result = results;
    while (result && !find_in(result, owner, data))
        result = result->next;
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
