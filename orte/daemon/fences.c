#include "orte/daemon/fences.h"

#include "opal/util/containers.h"
#include "opal/util/numbers.h"
#include "orte/daemon/groups.h"
#include "orte/mca/grpcomm/base/compression.h"

/* What one of this host's PMIx servers brings. There is one, unless jobs of different servers meet.
 */
typedef struct {
    uint32_t server;
    replier_t replier;
} part_t;

typedef struct fence {
    fences_t *all;
    const group_t *group;
    enum {
        GATHERING,
        UNDER_WAY,
        ANSWERED, /* it stays until its collective ends */
        KEPT,     /* the last to succeed in a group that outlives ranks: see fences_note_deaths */
    } state;
    uint32_t member; /* this daemon, among the group's */
    uint64_t sequence;
    part_t *parts;
    size_t part_count;
    double seconds;    /* that it may take, or 0 */
    watch_t *deadline; /* or NULL */
    packer_t gathered; /* their contributions, if there are several or they may be needed again */
    struct fence *prev, *next;
} fence_t;

struct fences {
    overlay_t *overlay;
    grpcomm_t *base;
    const job_table_t *jobs;
    watch_t *settled;
    groups_t *groups;
    fence_t *open;
};

fences_t *fences_create(overlay_t *overlay, grpcomm_t *base, const job_table_t *jobs,
                        watch_t *settled)
{
    return xmemdup(&(fences_t){overlay, base, jobs, settled, .groups = groups_create(jobs)},
                   sizeof(fences_t));
}

void fences_destroy(fences_t *fences)
{
    groups_destroy(fences->groups);
    free(fences);
}

const uint32_t *fences_switches(const fences_t *fences)
{
    return groups_switches(fences->groups);
}

void fences_set_switches(fences_t *fences, uint32_t *switches)
{
    groups_set_switches(fences->groups, switches);
}

static bool is_answered(const fence_t *fence)
{
    return fence->state == ANSWERED || fence->state == KEPT;
}

static void answer(fence_t *fence, const reply_t *reply)
{
    if (is_answered(fence))
        return;
    fence->state = ANSWERED;
    for (size_t i = 0; i < fence->part_count; i++)
        reply_to(fence->parts[i].replier, reply);
}

static void retire(fence_t *fence, const reply_t *reply)
{
    DL_DELETE(fence->all->open, fence);
    answer(fence, reply);
    watch_destroy(fence->deadline);
    group_unref(fence->group);
    bytes_unref(fence->gathered.bytes);
    free(fence->parts);
    free(fence);
}

static const reply_t failed = {.status = REPLY_FAILED};

/* Of two, the earlier is needed no more: every member had ended it before it began the later. */
static void keep(fence_t *fence, const reply_t *reply)
{
    answer(fence, reply);
    fence->state = KEPT;
    for (fence_t *other = fence->all->open; other; other = other->next) {
        if (other != fence && other->state == KEPT &&
            grpcomm_is_same_group(&other->group->id, &fence->group->id)) {
            retire(other->sequence < fence->sequence ? other : fence, &failed);
            return;
        }
    }
}

static bool read_result(const fence_t *fence, const blocks_t *result, const char *failure,
                        span_t *data, problem_t *problem)
{
    const char *purpose = fence->group->purpose;
    if (failure)
        return fail_with(problem, STATUS_RUNTIME, "a %s failed in the %s algorithm: %s", purpose,
                         overlay_fleet(fence->all->overlay)->grpcomm, failure);
    return payload_check_size(expanded_size(result), problem) &&
           (expand_contributions(result, data) ||
            fail_with(problem, STATUS_RUNTIME, "the data of a %s arrived damaged", purpose));
}

static void on_done(void *context, const blocks_t *result, const char *failure)
{
    fence_t *fence = context;
    const fences_t *fences = fence->all;
    uint32_t scope = fence->group->id.scope;
    problem_t problem;
    span_t data = {0};
    bool ok = read_result(fence, result, failure, &data, &problem);
    if (!ok && fence->state != ANSWERED && !job_table_is_doomed(fences->jobs, scope))
        overlay_report_problem(fences->overlay, scope, &problem);
    local_job_t *job = job_table_find(fences->jobs, scope);
    if (job)
        local_job_count_collective(job);
    if (!job || local_job_is_done(job) || fence->group->procs[0].job != scope)
        watch_trigger(fences->settled);
    reply_t reply = {ok ? REPLY_OK : REPLY_FAILED, .data = data};
    if (ok && fence->group->outlives_ranks)
        keep(fence, &reply);
    else
        retire(fence, &reply);
    bytes_unref(data.owner);
}

/* Always an allgather: one host's having nothing to say tells it nothing about the others. */
static void begin_collective(fence_t *fence, span_t contribution)
{
    const group_t *group = fence->group;
    bytes_t *compressed = compress_contribution(contribution);
    if (fence->state == GATHERING)
        fence->state = UNDER_WAY;
    fence->sequence = grpcomm_started(fence->all->base, &group->id);
    grpcomm_start(
        fence->all->base,
        &(grpcomm_request_t){.group = group->id,
                             .operation = GRPCOMM_ALLGATHER,
                             .daemons = group->daemons,
                             .size = (uint32_t) group->daemon_count,
                             .self = fence->member,
                             .contribution = compressed ? span_of(compressed) : contribution,
                             .done = on_done,
                             .context = fence,
                             .nearness = group->nearness});
    bytes_unref(compressed);
}

static bool awaits_part(const fence_t *fence, const group_t *group, uint32_t server)
{
    for (size_t i = 0; i < fence->part_count; i++)
        if (fence->parts[i].server == server)
            return false;
    return fence->state == GATHERING && grpcomm_is_same_group(&fence->group->id, &group->id);
}

/* The oldest that lacks this server's part, or else a new one. Takes the reference. */
static fence_t *find_or_add(fences_t *fences, const group_t *group, const fence_request_t *request)
{
    for (fence_t *fence = fences->open; fence && request->other_servers > 0; fence = fence->next) {
        if (awaits_part(fence, group, request->server)) {
            group_unref(group);
            return fence;
        }
    }
    fence_t *fence = NEW(fence_t);
    *fence =
        (fence_t){fences, group, GATHERING, .sequence = grpcomm_started(fences->base, &group->id)};
    DL_APPEND(fences->open, fence);
    return fence;
}

static const reply_t timed_out = {.status = REPLY_TIMED_OUT};

/* All members must drop it, or a host that is late would bring its next fence to this one. */
static void on_deadline(void *context)
{
    fence_t *fence = context;
    if (fence->state == GATHERING) {
        retire(fence, &timed_out);
    } else if (fence->state == UNDER_WAY) {
        overlay_tell_head(fence->all->overlay,
                          &(message_t){MSG_TIMED_OUT, fence->group->id.scope,
                                       .collective = {fence->group->id, fence->sequence}});
        answer(fence, &timed_out);
    }
}

static void start_deadline(fence_t *fence, double seconds)
{
    fence->seconds = seconds;
    fence->deadline = watch_timer(overlay_loop(fence->all->overlay), on_deadline, fence);
    timer_set(fence->deadline, seconds);
}

void fences_cancel(fences_t *fences, const grpcomm_group_t *group, uint64_t sequence)
{
    for (fence_t *fence = fences->open; fence; fence = fence->next)
        if (fence->state == UNDER_WAY && fence->sequence == sequence &&
            grpcomm_is_same_group(&fence->group->id, group))
            answer(fence, &timed_out);
    if (job_table_find(fences->jobs, group->scope))
        grpcomm_cancel(fences->base, group, sequence);
}

static bool find_own_place(fence_t *fence)
{
    const uint32_t *daemons = fence->group->daemons,
                   *self = numbers_find(daemons, fence->group->daemon_count,
                                        overlay_self(fence->all->overlay));
    fence->member = self ? (uint32_t) (self - daemons) : 0;
    return self != NULL;
}

void fences_start(fences_t *fences, const fence_request_t *request, replier_t replier)
{
    const group_t *group = groups_get(fences->groups, request);
    if (!group) {
        reply_with_status(replier, REPLY_NOT_FOUND);
        return;
    }
    fence_t *fence = find_or_add(fences, group, request);
    *APPEND(fence->parts, fence->part_count) = (part_t){request->server, replier};
    if (!find_own_place(fence)) {
        retire(fence, &(reply_t){.status = REPLY_NOT_FOUND});
        return;
    }
    if (request->seconds > 0 && !fence->deadline)
        start_deadline(fence, request->seconds);
    if (request->other_servers > 0 || fence->group->outlives_ranks)
        pack_raw(&fence->gathered, request->contribution.data, request->contribution.size);
    if (fence->part_count > request->other_servers)
        begin_collective(fence, request->other_servers > 0 ? span_of(fence->gathered.bytes)
                                                           : request->contribution);
}

/* A fence like `old` among the survivors, which takes over those who wait. */
static fence_t *create_successor(fence_t *old, const group_t *survivors)
{
    fence_t *fence = NEW(fence_t);
    *fence = (fence_t){old->all,
                       survivors,
                       old->state == KEPT ? ANSWERED : old->state,
                       .sequence = old->sequence,
                       .parts = old->parts,
                       .part_count = old->part_count,
                       .gathered = old->gathered};
    if (old->seconds > 0)
        start_deadline(fence, old->seconds);
    old->parts = NULL;
    old->part_count = 0;
    old->gathered = (packer_t){0};
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a fence leaves the list before it is freed */
    DL_APPEND(old->all->open, fence);
    return fence;
}

static void move_to_survivors(fence_t *old, const group_t *survivors)
{
    grpcomm_t *base = old->all->base;
    fence_t *fence = create_successor(old, survivors);
    if (old->state == GATHERING || old->state == KEPT) {
        retire(old, &failed);
    } else {
        old->state = ANSWERED;
        grpcomm_group_t id = old->group->id; /* as cancelling it frees the fence */
        grpcomm_cancel(base, &id, old->sequence);
    }
    grpcomm_skip_to(base, &survivors->id, fence->sequence);
    if (!find_own_place(fence))
        retire(fence, &failed);
    else if (fence->state != GATHERING)
        begin_collective(fence, span_of(fence->gathered.bytes));
}

/* A fence may have ended on some hosts and not on others. So each takes part again in the last one
 * that it has ended, as well as in the one that is open. The oldest go first. */
void fences_note_deaths(fences_t *fences, uint32_t job)
{
    typedef struct {
        grpcomm_group_t group;
        uint64_t started; /* before the move, with any that have timed out */
    } move_t;
    move_t *moves = NULL;
    size_t count = 0;
    groups_forget_job(fences->groups, job);
    for (fence_t *fence = fences->open; fence;) {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): as above */
        const group_t *group = fence->group,
                      *survivors =
                          group->outlives_ranks && group_involves(group, job)
                              ? groups_get(fences->groups,
                                           &(fence_request_t){group->purpose, group->procs,
                                                              .proc_count = group->proc_count})
                              : NULL;
        if (survivors && survivors->daemon_count < group->daemon_count) {
            *APPEND(moves, count) =
                (move_t){survivors->id, grpcomm_started(fences->base, &group->id)};
            move_to_survivors(fence, survivors);
            fence = fences->open;
            continue;
        }
        if (survivors)
            group_unref(survivors);
        fence = fence->next;
    }
    for (size_t i = 0; i < count; i++)
        grpcomm_skip_to(fences->base, &moves[i].group, moves[i].started);
    free(moves);
}

/* One that still lacks a part does not count, since the part may be that job's own. */
bool fences_involve(const fences_t *fences, uint32_t job)
{
    for (const fence_t *fence = fences->open; fence; fence = fence->next)
        if (fence->state == UNDER_WAY && group_involves(fence->group, job))
            return true;
    return false;
}

void fences_forget_job(fences_t *fences, uint32_t job)
{
    fence_t *fence, *next;
    DL_FOREACH_SAFE (fences->open, fence, next) {
        if (group_involves(fence->group, job) &&
            (fence->state == GATHERING || fence->state == KEPT))
            retire(fence, &failed);
        else if (group_involves(fence->group, job))
            answer(fence, &failed);
    }
    grpcomm_forget(fences->base, job);
    groups_forget_job(fences->groups, job);
    watch_trigger(fences->settled);
}

typedef struct {
    answer_t *answer;
    uint32_t self;
} description_t;

static void describe_group(void *context, const grpcomm_group_t *group, uint64_t started)
{
    const description_t *description = context;
    group_report_t *report = APPEND(description->answer->groups, description->answer->group_count);
    *report = (group_report_t){*group, .started = started};
    *APPEND(report->daemons, report->daemon_count) = description->self;
}

static fence_report_t describe_fence(const fence_t *fence)
{
    const group_t *group = fence->group;
    fence_report_t report = {group->id, fence->sequence, xstrdup(group->purpose),
                             xmemdup(group->procs, group->proc_count * sizeof(proc_t)),
                             .proc_count = group->proc_count};
    size_t count;
    uint32_t *members = grpcomm_awaited(fence->all->base, &group->id, fence->sequence, &count);
    for (size_t i = 0; i < count; i++)
        *APPEND(report.awaited, report.awaited_count) = group->daemons[members[i]];
    free(members);
    return report;
}

void fences_describe(const fences_t *fences, answer_t *answer)
{
    grpcomm_each_group(fences->base, describe_group,
                       &(description_t){answer, overlay_self(fences->overlay)});
    for (const fence_t *fence = fences->open; fence; fence = fence->next)
        if (!is_answered(fence))
            *APPEND(answer->fences, answer->fence_count) = describe_fence(fence);
}
