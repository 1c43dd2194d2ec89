/* This host's part in each fence: gathers the local contributions, runs one allgather among the
 * daemons that have ranks in the fence, and answers the PMI servers.
 *
 * Daemons match fences without talking: a collective is identified by its group and by its sequence
 * number in that group, and all members begin a group's fences in the same order.
 *
 * In a job that outlives ranks, a host's last rank may die while a fence has ended on some members
 * and not on others. The survivors then form a new group, and each repeats there both its open
 * fence and the last fence that it ended, with the same sequence numbers. No member can be further
 * behind than that, because no fence ends anywhere before all members have begun it. */
#include "orte/daemon/fences.h"

#include "opal/util/containers.h"
#include "opal/util/idset.h"
#include "opal/util/machine.h"
#include "orte/daemon/groups.h"
#include "orte/mca/grpcomm/base/compression.h"

enum {
    GATHERING = 1 << 0, /* the parts of this host's PMI servers */
    UNDER_WAY = 1 << 1,
    ANSWERED = 1 << 2, /* nobody here waits any more, but the collective still runs */
    KEPT = 1 << 3,     /* has succeeded, and may have to be repeated among survivors */
    RETIRED = 1 << 4,
    IN_COLLECTIVE = UNDER_WAY | ANSWERED,
};

enum {
    ALL_PARTS_IN = 1 << 0,
    REPEATED = 1 << 1, /* only for the other members' sake */
    TIME_UP = 1 << 2,
    CANCELLED = 1 << 3, /* by the head, as a member's time is up */
    ABANDONED = 1 << 4,
    REPLACED = 1 << 5, /* by a fence among the survivors */
    ENDED = 1 << 6,
    ENDED_BUT_NEEDED = 1 << 7,
};

/* One PMI server's call. A fence has several parts only where jobs of different servers meet. */
typedef struct {
    uint32_t server;
    replier_t replier;
} part_t;

typedef struct fence {
    fences_t *all;
    const group_t *group;
    machine_t life;
    const reply_t *reply; /* for the waiting servers, should the present event answer them */
    uint32_t member;      /* this daemon, among the group's */
    uint64_t sequence;
    part_t *parts;
    size_t part_count;
    double seconds;      /* the time limit, or 0 */
    watch_t *deadline;   /* or NULL */
    packer_t gathered;   /* the contributions, if there are several or they may be needed again */
    span_t contribution; /* valid while the collective is being begun */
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

const uint32_t *fences_switches(const fences_t *fences)
{
    return groups_switches(fences->groups);
}

static const reply_t failed = {.status = REPLY_FAILED}, timed_out = {.status = REPLY_TIMED_OUT},
                     not_found = {.status = REPLY_NOT_FOUND};

/* The event may free the fence. */
static void raise_with_reply(fence_t *fence, unsigned event, const reply_t *reply)
{
    fence->reply = reply;
    machine_raise(&fence->life, event);
}

/* Each server is answered once: later calls find no parts. */
static void answer(void *context)
{
    fence_t *fence = context;
    size_t count = fence->part_count;
    fence->part_count = 0;
    for (size_t i = 0; i < count; i++)
        reply_to(fence->parts[i].replier, fence->reply);
}

static void retire(void *context)
{
    fence_t *fence = context;
    DL_DELETE(fence->all->open, fence);
    answer(fence);
    watch_destroy(fence->deadline);
    group_unref(fence->group);
    bytes_unref(fence->gathered.bytes);
    free(fence->parts);
    free(fence);
}

/* Only a group's latest fence is kept: every member ends one fence before it begins the next. */
static void keep(void *context)
{
    fence_t *fence = context;
    answer(fence);
    for (fence_t *other = fence->all->open; other; other = other->next) {
        if (other != fence && machine_is_in(&other->life, KEPT) &&
            grpcomm_is_same_group(&other->group->id, &fence->group->id)) {
            raise_with_reply(other->sequence < fence->sequence ? other : fence, ABANDONED, &failed);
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
    if (!ok && machine_is_in(&fence->life, UNDER_WAY) && !job_table_is_doomed(fences->jobs, scope))
        overlay_report_problem(fences->overlay, scope, &problem);
    local_job_t *job = job_table_find(fences->jobs, scope);
    if (job)
        local_job_count_collective(job);
    if (!job || local_job_is_done(job) || fence->group->procs[0].job != scope)
        watch_trigger(fences->settled);
    raise_with_reply(fence, ok && fence->group->outlives_ranks ? ENDED_BUT_NEEDED : ENDED,
                     &(reply_t){.status = ok ? REPLY_OK : REPLY_FAILED, .data = data});
    bytes_unref(data.owner);
}

/* Even an empty contribution needs an allgather, as other hosts may have data. */
static void begin_collective(void *context)
{
    fence_t *fence = context;
    const group_t *group = fence->group;
    bytes_t *compressed = compress_contribution(fence->contribution);
    fence->sequence = grpcomm_started(fence->all->base, &group->id);
    grpcomm_start(
        fence->all->base,
        &(grpcomm_call_t){.group = group->id,
                          .operation = GRPCOMM_ALLGATHER,
                          .daemons = group->daemons,
                          .size = (uint32_t) group->daemon_count,
                          .self = fence->member,
                          .contribution = compressed ? span_of(compressed) : fence->contribution,
                          .done = on_done,
                          .context = fence,
                          .nearness = group->nearness});
    bytes_unref(compressed);
}

/* The head has every member cancel the collective. Otherwise a late host would take this fence for
 * the one that the other hosts begin next. */
static void time_out(void *context)
{
    const fence_t *fence = context;
    overlay_tell_head(
        fence->all->overlay,
        &(message_t){.type = MSG_TIMED_OUT,
                     .job = fence->group->id.scope,
                     .collective = {.group = fence->group->id, .sequence = fence->sequence}});
    answer(context);
}

static void cancel_collective(void *context)
{
    const fence_t *fence = context;
    grpcomm_group_t id = fence->group->id; /* a copy, since cancelling retires the fence */
    grpcomm_cancel(fence->all->base, &id, fence->sequence);
}

/* A fence that is in a collective is retired only by the collective's end, as the collective has a
 * pointer to it. */
/* clang-format off */
static const transition_t life[] = {
    {GATHERING,        ALL_PARTS_IN,          begin_collective,  UNDER_WAY},
    {GATHERING,        REPEATED,              begin_collective,  ANSWERED},
    {GATHERING,        TIME_UP,               retire,            RETIRED},
    {UNDER_WAY,        TIME_UP,               time_out,          ANSWERED},
    {UNDER_WAY,        CANCELLED | ABANDONED, answer,            ANSWERED},
    {IN_COLLECTIVE,    REPLACED,              cancel_collective, ANSWERED},
    {IN_COLLECTIVE,    ENDED,                 retire,            RETIRED},
    {IN_COLLECTIVE,    ENDED_BUT_NEEDED,      keep,              KEPT},
    {GATHERING | KEPT, ABANDONED | REPLACED,  retire,            RETIRED},
    {0},
};
/* clang-format on */

/* Takes the reference to the group. */
static fence_t *add_fence(fences_t *fences, const group_t *group, uint64_t sequence)
{
    fence_t *fence = NEW(fence_t);
    *fence = (fence_t){.all = fences,
                       .group = group,
                       .life = {.table = life, .owner = fence, .state = GATHERING},
                       .sequence = sequence};
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a fence leaves the list before it is freed */
    DL_APPEND(fences->open, fence);
    return fence;
}

static bool awaits_part(const fence_t *fence, const group_t *group, uint32_t server)
{
    for (size_t i = 0; i < fence->part_count; i++)
        if (fence->parts[i].server == server)
            return false;
    return machine_is_in(&fence->life, GATHERING) &&
           grpcomm_is_same_group(&fence->group->id, &group->id);
}

/* The oldest fence that lacks this server's part, or else a new fence. Takes the group. */
static fence_t *find_or_add(fences_t *fences, const group_t *group, const fence_request_t *request)
{
    for (fence_t *fence = fences->open; fence && request->other_servers > 0; fence = fence->next) {
        if (awaits_part(fence, group, request->server)) {
            group_unref(group);
            return fence;
        }
    }
    return add_fence(fences, group, grpcomm_started(fences->base, &group->id));
}

static void on_deadline(void *fence)
{
    raise_with_reply(fence, TIME_UP, &timed_out);
}

static void start_deadline(fence_t *fence, double seconds)
{
    fence->seconds = seconds;
    fence->deadline = watch_timer(overlay_loop(fence->all->overlay), on_deadline, fence);
    timer_set(fence->deadline, seconds);
}

/* The fence has timed out on some host. */
static void on_cancel(void *context, message_t *message)
{
    fences_t *fences = context;
    const grpcomm_group_t *group = &message->collective.group;
    uint64_t sequence = message->collective.sequence;
    for (fence_t *fence = fences->open; fence; fence = fence->next)
        if (fence->sequence == sequence && grpcomm_is_same_group(&fence->group->id, group))
            raise_with_reply(fence, CANCELLED, &timed_out);
    if (job_table_find(fences->jobs, group->scope))
        grpcomm_cancel(fences->base, group, sequence);
}

static void on_switches(void *fences, message_t *message)
{
    groups_set_switches(((fences_t *) fences)->groups, message->switches.items);
    message->switches.items = NULL;
}

static bool find_own_place(fence_t *fence)
{
    const uint32_t *daemons = fence->group->daemons,
                   *self = ids_find(daemons, fence->group->daemon_count,
                                    overlay_self(fence->all->overlay));
    fence->member = self ? (uint32_t) (self - daemons) : 0;
    return self != NULL;
}

void fences_start(fences_t *fences, const fence_request_t *request, replier_t replier)
{
    const group_t *group = groups_get(fences->groups, request);
    if (!group) {
        reply_to(replier, &not_found);
        return;
    }
    fence_t *fence = find_or_add(fences, group, request);
    *APPEND(fence->parts, fence->part_count) =
        (part_t){.server = request->server, .replier = replier};
    if (!find_own_place(fence)) {
        raise_with_reply(fence, ABANDONED, &not_found);
        return;
    }
    if (request->seconds > 0 && !fence->deadline)
        start_deadline(fence, request->seconds);
    if (request->other_servers > 0 || fence->group->outlives_ranks)
        pack_raw(&fence->gathered, request->contribution.data, request->contribution.size);
    fence->contribution =
        request->other_servers > 0 ? span_of(fence->gathered.bytes) : request->contribution;
    if (fence->part_count > request->other_servers)
        machine_raise(&fence->life, ALL_PARTS_IN);
}

/* The new fence takes over the old fence's contributions and waiting servers. */
static fence_t *create_successor(fence_t *old, const group_t *survivors)
{
    fence_t *fence = add_fence(old->all, survivors, old->sequence);
    fence->parts = old->parts;
    fence->part_count = old->part_count;
    fence->gathered = old->gathered;
    fence->contribution = span_of(fence->gathered.bytes);
    if (old->seconds > 0)
        start_deadline(fence, old->seconds);
    old->parts = NULL;
    old->part_count = 0;
    old->gathered = (packer_t){0};
    return fence;
}

static void move_to_survivors(fence_t *old, const group_t *survivors)
{
    unsigned state = old->life.state;
    fence_t *fence = create_successor(old, survivors);
    raise_with_reply(old, REPLACED, &failed);
    grpcomm_skip_to(fence->all->base, &survivors->id, fence->sequence);
    if (!find_own_place(fence))
        raise_with_reply(fence, ABANDONED, &failed);
    else if (state != GATHERING)
        machine_raise(&fence->life, state == UNDER_WAY ? ALL_PARTS_IN : REPEATED);
}

/* Fences move oldest first, as sequence numbers only rise. A move changes the list, so the search
 * starts again after each. Last, each new group skips the numbers of fences that had timed out. */
void fences_note_deaths(fences_t *fences, uint32_t job)
{
    typedef struct {
        grpcomm_group_t group;
        uint64_t started; /* fences of the old group, including those that timed out */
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
                                           &(fence_request_t){.purpose = group->purpose,
                                                              .procs = group->procs,
                                                              .proc_count = group->proc_count})
                              : NULL;
        if (survivors && survivors->daemon_count < group->daemon_count) {
            *APPEND(moves, count) = (move_t){.group = survivors->id,
                                             .started = grpcomm_started(fences->base, &group->id)};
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

/* A fence that is still gathering does not count: the missing part may be this job's own, and then
 * will never come. */
bool fences_involve(const fences_t *fences, uint32_t job)
{
    for (const fence_t *fence = fences->open; fence; fence = fence->next)
        if (machine_is_in(&fence->life, UNDER_WAY) && group_involves(fence->group, job))
            return true;
    return false;
}

void fences_forget_job(fences_t *fences, uint32_t job)
{
    fence_t *fence, *next;
    DL_FOREACH_SAFE (fences->open, fence, next)
        if (group_involves(fence->group, job))
            raise_with_reply(fence, ABANDONED, &failed);
    grpcomm_forget(fences->base, job);
    groups_forget_job(fences->groups, job);
    watch_trigger(fences->settled);
}

typedef struct {
    roll_answer_t *answer;
    uint32_t self;
} description_t;

static void describe_group(void *context, const grpcomm_group_t *group, uint64_t started)
{
    const description_t *description = context;
    group_report_t *report = APPEND(description->answer->groups, description->answer->group_count);
    *report = (group_report_t){.group = *group, .started = started};
    *APPEND(report->daemons, report->daemon_count) = description->self;
}

static fence_report_t describe_fence(const fence_t *fence)
{
    const group_t *group = fence->group;
    fence_report_t report = {.group = group->id,
                             .sequence = fence->sequence,
                             .purpose = xstrdup(group->purpose),
                             .procs = xmemdup(group->procs, group->proc_count * sizeof(proc_t)),
                             .proc_count = group->proc_count};
    size_t count;
    uint32_t *members = grpcomm_awaited(fence->all->base, &group->id, fence->sequence, &count);
    for (size_t i = 0; i < count; i++)
        *APPEND(report.awaited, report.awaited_count) = group->daemons[members[i]];
    free(members);
    return report;
}

void fences_describe(const fences_t *fences, roll_answer_t *roll)
{
    grpcomm_each_group(fences->base, describe_group,
                       &(description_t){.answer = roll, .self = overlay_self(fences->overlay)});
    for (const fence_t *fence = fences->open; fence; fence = fence->next)
        if (machine_is_in(&fence->life, GATHERING | UNDER_WAY))
            *APPEND(roll->fences, roll->fence_count) = describe_fence(fence);
}

fences_t *fences_create(overlay_t *overlay, grpcomm_t *base, const job_table_t *jobs,
                        watch_t *settled)
{
    static const handler_t messages[] = {{MSG_SWITCHES, on_switches}, {MSG_CANCEL, on_cancel}, {0}};
    fences_t *fences = NEW(fences_t);
    *fences = (fences_t){.overlay = overlay,
                         .base = base,
                         .jobs = jobs,
                         .settled = settled,
                         .groups = groups_create(jobs)};
    overlay_listen(overlay, messages, fences);
    return fences;
}

void fences_destroy(fences_t *fences)
{
    groups_destroy(fences->groups);
    free(fences);
}
