/* Turns a fence over a set of ranks into a grpcomm collective over their daemons. */
#include <sodium.h>

#include "opal/util/hostlist.h"
#include "orte/daemon/state.h"

/* What one of this host's servers brings. There is one, unless jobs of different annexes meet. */
typedef struct {
    uint32_t server;
    replier_t replier;
} part_t;

struct fence {
    daemon_t *daemon;
    char *purpose;
    proc_t *procs; /* canonical */
    size_t proc_count;
    uint32_t *daemons; /* rising */
    size_t daemon_count;
    uint32_t self; /* among those */
    group_report_t which;
    part_t *parts;
    size_t part_count;
    uint32_t missing_parts;
    packer_t gathered; /* their contributions, if there are several */
    bool answered;
    fence_t *prev, *next;
};

/* Adds one job's sorted procs, with no repeats, and as RANK_ALL if they are all of it. */
static bool add_job_procs(fence_t *fence, const proc_t *procs, size_t count)
{
    const local_job_t *job = local_job_find(fence->daemon, procs[0].job);
    uint32_t highest = procs[count - 1].rank;
    if (!job || (highest != RANK_ALL && highest >= job->job->map.size))
        return false;
    size_t distinct = 0;
    for (size_t i = 0; i < count; i++)
        distinct += i == 0 || procs[i].rank != procs[i - 1].rank;
    if (highest == RANK_ALL || distinct == job->job->map.size) {
        *APPEND(fence->procs, fence->proc_count) = (proc_t){job->id, RANK_ALL};
        for (size_t i = 0; i < job->job->roster.host_count; i++)
            *APPEND(fence->daemons, fence->daemon_count) = job->job->roster.hosts[i];
        return true;
    }
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || procs[i].rank != procs[i - 1].rank) {
            *APPEND(fence->procs, fence->proc_count) = procs[i];
            *APPEND(fence->daemons, fence->daemon_count) = job->job->map.host[procs[i].rank];
        }
    }
    return true;
}

static bool find_members(fence_t *fence, const fence_request_t *request)
{
    proc_t *sorted = xmemdup(request->procs, request->proc_count * sizeof *sorted);
    qsort(sorted, request->proc_count, sizeof *sorted, proc_compare);
    bool ok = request->proc_count > 0;
    for (size_t first = 0, end = 0; ok && first < request->proc_count; first = end) {
        while (end < request->proc_count && sorted[end].job == sorted[first].job)
            end++;
        ok = add_job_procs(fence, sorted + first, end - first);
    }
    free(sorted);
    fence->daemon_count = numbers_sort_unique(fence->daemons, fence->daemon_count);
    return ok;
}

/* Different ranks on the same hosts may fence at the same time, so it is the ranks that identify a
 * group. Its scope is its youngest job, which every member daemon will be told to forget. */
static grpcomm_group_t identify(const fence_t *fence)
{
    packer_t packer = {0};
    pack_text(&packer, fence->purpose);
    for (size_t i = 0; i < fence->proc_count; i++)
        proc_pack(&packer, fence->procs[i]);
    bytes_t *description = packer_finish(&packer);
    grpcomm_group_t group = {.scope = fence->procs[fence->proc_count - 1].job};
    crypto_generichash(group.digest, sizeof group.digest, description->data, description->size,
                       NULL, 0);
    bytes_unref(description);
    return group;
}

static void answer(fence_t *fence, reply_t status, span_t data)
{
    for (size_t i = 0; !fence->answered && i < fence->part_count; i++)
        reply_to(fence->parts[i].replier, status, data);
    fence->answered = true;
}

static void retire(fence_t *fence, reply_t status, span_t data)
{
    DL_DELETE(fence->daemon->fences, fence);
    answer(fence, status, data);
    if (fence->proc_count > 0 && fence->procs[0].job != fence->which.group.scope)
        daemon_tidy_soon(fence->daemon);
    bytes_unref(fence->gathered.bytes);
    free(fence->parts);
    free(fence->purpose);
    free(fence->procs);
    free(fence->daemons);
    free(fence);
}

static void on_done(void *context, const blocks_t *result, const char *failure)
{
    fence_t *fence = context;
    daemon_t *daemon = fence->daemon;
    local_job_t *job = local_job_find(daemon, fence->which.group.scope);
    if (job && failure && !job->doomed && !fence->answered)
        local_job_fail(job, FAILURE_OTHER, STATUS_RUNTIME,
                       "a %s failed on %s, in the %s algorithm: %s", fence->purpose,
                       daemon_name(daemon), daemon->fleet->grpcomm, failure);
    if (job && job->times.collectives++ == 0)
        job->times.at[TIME_WIRED] = loop_now() - job->launched_at;
    if (job && job->forgotten)
        daemon_tidy_soon(daemon);
    retire(fence, failure ? REPLY_FAILED : REPLY_OK, blocks_payloads(result));
}

static void begin_collective(fence_t *fence, span_t contribution)
{
    grpcomm_t *grpcomm = fence->daemon->grpcomm;
    fence->which.started = grpcomm_started(grpcomm, &fence->which.group);
    /* Always an allgather: one host's having nothing to say tells it nothing about the others. */
    grpcomm_start(grpcomm, &(grpcomm_request_t){.group = fence->which.group,
                                                .operation = GRPCOMM_ALLGATHER,
                                                .daemons = fence->daemons,
                                                .size = (uint32_t) fence->daemon_count,
                                                .self = fence->self,
                                                .contribution = contribution,
                                                .done = on_done,
                                                .context = fence});
}

static bool awaits_part(const fence_t *fence, const grpcomm_group_t *group, uint32_t server)
{
    for (size_t i = 0; i < fence->part_count; i++)
        if (fence->parts[i].server == server)
            return false;
    return fence->missing_parts > 0 && memcmp(&fence->which.group, group, sizeof *group) == 0;
}

/* Adds the new fence's only part to the oldest that lacks it, if there is one. */
static void gather_part(fence_t *fresh, const fence_request_t *request)
{
    fence_t *fence = fresh->daemon->fences;
    while (fence != fresh && !awaits_part(fence, &fresh->which.group, request->server))
        fence = fence->next;
    pack_raw(&fence->gathered, request->contribution.data, request->contribution.size);
    if (fence == fresh) {
        fence->missing_parts = request->other_servers;
        fence->which.started = grpcomm_started(fence->daemon->grpcomm, &fence->which.group);
        return;
    }
    *APPEND(fence->parts, fence->part_count) = fresh->parts[--fresh->part_count];
    retire(fresh, REPLY_OK, (span_t){0});
    if (--fence->missing_parts == 0)
        begin_collective(fence, span_of(fence->gathered.bytes));
}

void fence_start(void *context, const fence_request_t *request, replier_t replier)
{
    daemon_t *daemon = context;
    fence_t *fence = NEW(fence_t);
    *fence = (fence_t){.daemon = daemon, .purpose = xstrdup(request->purpose)};
    *APPEND(fence->parts, fence->part_count) = (part_t){request->server, replier};
    DL_APPEND(daemon->fences, fence);
    bool ok = find_members(fence, request);
    while (ok && fence->self < fence->daemon_count && fence->daemons[fence->self] != daemon->self)
        fence->self++;
    if (!ok || fence->self == fence->daemon_count) {
        retire(fence, REPLY_NOT_FOUND, (span_t){0});
        return;
    }
    fence->which.group = identify(fence);
    if (request->other_servers > 0)
        gather_part(fence, request);
    else
        begin_collective(fence, request->contribution);
}

static bool involves(const fence_t *fence, uint32_t job)
{
    for (size_t i = 0; !fence->answered && i < fence->proc_count; i++)
        if (fence->procs[i].job == job)
            return true;
    return false;
}

/* One that still lacks a part does not count, since the part may be that job's own. */
bool fences_involve(const daemon_t *daemon, uint32_t job)
{
    for (const fence_t *fence = daemon->fences; fence; fence = fence->next)
        if (involves(fence, job) && fence->missing_parts == 0)
            return true;
    return false;
}

void fences_cancel(daemon_t *daemon, uint32_t job)
{
    fence_t *fence, *next;
    DL_FOREACH_SAFE (daemon->fences, fence, next) {
        if (involves(fence, job) && fence->missing_parts > 0)
            retire(fence, REPLY_FAILED, (span_t){0});
        else if (involves(fence, job))
            answer(fence, REPLY_FAILED, (span_t){0});
    }
    daemon_tidy_soon(daemon);
}

static void describe_group(void *context, const grpcomm_group_t *group, uint64_t started)
{
    roll_answer_t *report = context;
    *APPEND(report->groups, report->group_count) = (group_report_t){*group, started};
}

void fences_describe(const daemon_t *daemon, roll_answer_t *report)
{
    if (daemon->grpcomm)
        grpcomm_each_group(daemon->grpcomm, describe_group, report);
    for (const fence_t *fence = daemon->fences; fence; fence = fence->next) {
        if (fence->answered)
            continue;
        fence_report_t *open = APPEND(report->fences, report->fence_count);
        *open = (fence_report_t){fence->which,
                                 xstrdup(fence->purpose),
                                 xmemdup(fence->procs, fence->proc_count * sizeof(proc_t)),
                                 fence->proc_count,
                                 NULL,
                                 0};
        open->awaited = grpcomm_awaited(daemon->grpcomm, &fence->which.group, fence->which.started,
                                        &open->awaited_count);
        for (size_t i = 0; i < open->awaited_count; i++)
            open->awaited[i] = fence->daemons[open->awaited[i]];
    }
}
