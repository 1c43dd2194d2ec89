/* Matches calls and messages to collectives by group and sequence number. Each member counts a
 * group's collectives in `started`, so the members agree on the numbers without an exchange. A
 * message that comes before its call creates the collective, and one that comes after the end is
 * dropped. A collective leaves its group's list before `done` is called, so `done` runs once and
 * may call back into the base. */
#include "orte/mca/grpcomm/base/grpcomm.h"

#include "opal/util/containers.h"
#include "orte/mca/grpcomm/base/collective.h"

typedef struct {
    grpcomm_group_t id;
    uint64_t started;
    collective_t *collectives; /* open ones, and ones known only by their early messages */
    UT_hash_handle hh;
} group_t;

typedef struct {
    uint32_t id;
    uint64_t parked_bytes;
    UT_hash_handle hh;
} scope_t;

struct grpcomm {
    const grpcomm_choice_t *choice;
    shared_t shared;
    group_t *groups;
    scope_t *scopes;
    uint32_t *lost;
    size_t lost_count;
};

grpcomm_t *grpcomm_create(const grpcomm_choice_t *choice, uint64_t park_limit,
                          grpcomm_send_fn *send, void *context)
{
    grpcomm_t *base = NEW(grpcomm_t);
    base->choice = choice;
    base->shared = (shared_t){.send = send, .context = context, .park_limit = park_limit};
    return base;
}

static void group_destroy(group_t *group)
{
    collective_t *collective, *next;
    DL_FOREACH_SAFE (group->collectives, collective, next)
        collective_destroy(collective);
    free(group);
}

void grpcomm_destroy(grpcomm_t *base)
{
    if (!base)
        return;
    HASH_DESTROY(base->groups, group_destroy);
    HASH_DESTROY(base->scopes, free);
    free(base->lost);
    free(base);
}

static group_t *group_find(const grpcomm_t *base, const grpcomm_group_t *id)
{
    group_t *group;
    HASH_FIND(hh, base->groups, id, sizeof *id, group);
    return group;
}

static group_t *group_get(grpcomm_t *base, const grpcomm_group_t *id)
{
    group_t *group = group_find(base, id);
    if (!group) {
        group = NEW(group_t);
        group->id = *id;
        HASH_ADD(hh, base->groups, id, sizeof *id, group);
    }
    return group;
}

static scope_t *scope_get(grpcomm_t *base, uint32_t id)
{
    scope_t *scope;
    HASH_FIND(hh, base->scopes, &id, sizeof id, scope);
    if (!scope) {
        scope = NEW(scope_t);
        scope->id = id;
        HASH_ADD(hh, base->scopes, id, sizeof id, scope);
    }
    return scope;
}

static collective_t *collective_find(const group_t *group, uint64_t sequence)
{
    collective_t *collective;
    DL_SEARCH_SCALAR(group->collectives, collective, envelope.sequence, sequence);
    return collective;
}

static collective_t *collective_get(grpcomm_t *base, group_t *group, uint64_t sequence)
{
    collective_t *collective = collective_find(group, sequence);
    if (!collective) {
        collective = collective_create(&base->shared, &group->id, sequence,
                                       &scope_get(base, group->id.scope)->parked_bytes);
        DL_APPEND(group->collectives, collective);
    }
    return collective;
}

static void report(collective_t *collective)
{
    const grpcomm_call_t *call = &collective->call;
    call->done(call->context, collective->failure ? NULL : collective->result, collective->failure);
    collective_destroy(collective);
}

static void retire_if_ended(group_t *group, collective_t *collective)
{
    if (!collective->ended || !collective->algorithm)
        return;
    DL_DELETE(group->collectives, collective);
    report(collective);
}

static void fail_if_member(collective_t *collective, const grpcomm_call_t *call, uint32_t daemon,
                           const char *fate)
{
    for (uint32_t member = 0; member < call->size; member++)
        if (call->daemons[member] == daemon)
            collective_fail(collective, "member %u %s", member, fate);
}

static void skip_cancelled(group_t *group)
{
    for (collective_t *next; (next = collective_find(group, group->started)) && next->is_skipped;
         group->started++) {
        DL_DELETE(group->collectives, next);
        collective_destroy(next);
    }
}

void grpcomm_start(grpcomm_t *base, const grpcomm_call_t *call)
{
    group_t *group = group_get(base, &call->group);
    collective_t *collective = collective_get(base, group, group->started++);
    skip_cancelled(group);
    for (size_t i = 0; i < base->lost_count; i++)
        fail_if_member(collective, call, base->lost[i], "was lost");
    bool is_xcast = call->operation == GRPCOMM_XCAST;
    collective_start(collective, call,
                     grpcomm_choose(call->choice ? call->choice : base->choice,
                                    (rollcall_offer_t){.size = call->size,
                                                       .is_xcast = is_xcast,
                                                       .nearness = call->nearness}));
    retire_if_ended(group, collective);
}

bool grpcomm_deliver(grpcomm_t *base, const grpcomm_envelope_t *envelope, const blocks_t *blocks)
{
    group_t *group = group_get(base, &envelope->group);
    if (envelope->sequence < group->started && !collective_find(group, envelope->sequence)) {
        base->shared.stats.unwanted++;
        return true;
    }
    collective_t *collective = collective_get(base, group, envelope->sequence);
    bool had_room = collective_deliver(collective, envelope, blocks);
    retire_if_ended(group, collective);
    return had_room;
}

void grpcomm_cancel(grpcomm_t *base, const grpcomm_group_t *id, uint64_t sequence)
{
    group_t *group = group_get(base, id);
    collective_t *collective = collective_find(group, sequence);
    if (sequence >= group->started) {
        collective_get(base, group, sequence)->is_skipped = true;
        skip_cancelled(group);
    } else if (collective) {
        collective_fail(collective, "it was cancelled");
        retire_if_ended(group, collective);
    }
}

void grpcomm_skip_to(grpcomm_t *base, const grpcomm_group_t *id, uint64_t sequence)
{
    group_t *group = group_get(base, id);
    group->started = MAX(group->started, sequence);
}

/* Callbacks may change the tables, so a loop over the tables moves ended collectives aside
 * first. */
static void move_ended(group_t *group, collective_t **ended)
{
    collective_t *collective, *next;
    DL_FOREACH_SAFE (group->collectives, collective, next) {
        if (collective->ended && collective->algorithm) {
            DL_DELETE(group->collectives, collective);
            DL_APPEND(*ended, collective);
        }
    }
}

static void report_all(collective_t *ended)
{
    collective_t *collective, *next;
    DL_FOREACH_SAFE (ended, collective, next)
        report(collective);
}

static void fail_open_with(grpcomm_t *base, uint32_t daemon, const char *fate)
{
    collective_t *ended = NULL;
    for (group_t *group = base->groups; group; group = group->hh.next) {
        for (collective_t *collective = group->collectives; collective;
             collective = collective->next)
            fail_if_member(collective, &collective->call, daemon, fate);
        move_ended(group, &ended);
    }
    report_all(ended);
}

void grpcomm_daemon_lost(grpcomm_t *base, uint32_t daemon)
{
    *APPEND(base->lost, base->lost_count) = daemon;
    fail_open_with(base, daemon, "was lost");
}

void grpcomm_daemon_unreachable(grpcomm_t *base, uint32_t daemon)
{
    fail_open_with(base, daemon, "cannot be reached");
}

void grpcomm_forget(grpcomm_t *base, uint32_t scope)
{
    collective_t *ended = NULL;
    group_t *group, *next;
    HASH_ITER (hh, base->groups, group, next) {
        if (group->id.scope != scope)
            continue;
        for (collective_t *collective = group->collectives; collective;
             collective = collective->next)
            collective_fail(collective, "its job has ended");
        move_ended(group, &ended);
        HASH_DEL(base->groups, group);
        group_destroy(group);
    }
    scope_t *forgotten = scope_get(base, scope);
    HASH_DEL(base->scopes, forgotten);
    report_all(ended);
    free(forgotten);
}

uint64_t grpcomm_started(const grpcomm_t *base, const grpcomm_group_t *group)
{
    const group_t *found = group_find(base, group);
    return found ? found->started : 0;
}

void grpcomm_each_group(const grpcomm_t *base, grpcomm_group_fn *visit, void *context)
{
    for (const group_t *group = base->groups; group; group = group->hh.next)
        visit(context, &group->id, group->started);
}

uint32_t *grpcomm_awaited(const grpcomm_t *base, const grpcomm_group_t *group, uint64_t sequence,
                          size_t *count)
{
    const group_t *found = group_find(base, group);
    const collective_t *collective = found ? collective_find(found, sequence) : NULL;
    *count = 0;
    return collective ? collective_awaited(collective, count) : NULL;
}

const grpcomm_stats_t *grpcomm_stats(const grpcomm_t *base)
{
    return &base->shared.stats;
}
