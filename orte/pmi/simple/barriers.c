#include "orte/pmi/simple/barriers.h"

#include <sodium.h>

/* It is kept from one use to the next, as it knows which keys its members have exchanged. */
struct barrier {
    struct identity {
        uint8_t digest[crypto_generichash_BYTES_MIN];
    } identity;
    char *purpose;
    const exchange_t *exchange;
    members_t members;
    size_t entered;
    UT_hash_handle hh;
};

static bytes_t *contribute_keys(members_t *members)
{
    return keys_contribute(space_keys(members->space), &members->ranks, &members->key_mark);
}

static bool take_keys(members_t *members, span_t result)
{
    if (members->is_whole_job)
        keys_retire(members->space->keys, members->key_mark);
    return keys_take_result(members->space->keys, result);
}

const exchange_t key_exchange = {.contribute = contribute_keys, .take_result = take_keys};

static struct identity identify(const char *purpose, const idset_t *ranks)
{
    struct identity identity;
    packer_t packer = {0};
    pack_text(&packer, purpose);
    if (ranks)
        pack_raw(&packer, ranks->items, ranks->count * sizeof *ranks->items);
    bytes_t *description = packer_finish(&packer);
    crypto_generichash(identity.digest, sizeof identity.digest, description->data,
                       description->size, NULL, 0);
    bytes_unref(description);
    return identity;
}

static members_t list_members(space_t *space, const idset_t *ranks)
{
    const roster_t *roster = &space->job->roster;
    uint32_t self = space->host->self;
    members_t members = {.space = space, .is_whole_job = !ranks};
    for (uint32_t i = 0; i < roster_count(roster, self); i++) {
        uint32_t rank = roster_ranks(roster, self)[i];
        if (!ranks || ids_find(ranks->items, ranks->count, rank))
            idset_add(&members.ranks, rank);
    }
    members.requests = NEW_ARRAY(request_t *, members.ranks.count);
    return members;
}

static barrier_t *find_or_add(space_t *space, const char *purpose, const idset_t *ranks,
                              const exchange_t *exchange)
{
    struct identity identity = identify(purpose, ranks);
    barrier_t *barrier;
    HASH_FIND(hh, space->barriers, &identity, sizeof identity, barrier);
    if (barrier)
        return barrier;
    barrier = NEW(barrier_t);
    *barrier = (barrier_t){.identity = identity,
                           .purpose = xstrdup(purpose),
                           .exchange = exchange,
                           .members = list_members(space, ranks)};
    HASH_ADD(hh, space->barriers, identity, sizeof identity, barrier);
    return barrier;
}

static void on_fence_done(void *context, const reply_t *reply)
{
    barrier_t *barrier = context;
    members_t *members = &barrier->members;
    if (reply->status != REPLY_OK)
        return; /* the job is being ended */
    if (!barrier->exchange->take_result(members, reply->data)) {
        problem_t problem;
        problem_set(&problem, STATUS_RUNTIME, "the data of a %s arrived damaged", barrier->purpose);
        host_fail_job(members->space->host, members->space->id, &problem);
        return;
    }
    barrier->entered = 0;
    for (size_t i = 0; i < members->ranks.count; i++) {
        request_finish(members->requests[i], reply);
        members->requests[i] = NULL;
    }
}

static void start_fence(barrier_t *barrier, const idset_t *ranks)
{
    const space_t *space = barrier->members.space;
    size_t count = ranks ? ranks->count : 1;
    proc_t *procs = NEW_ARRAY(proc_t, count);
    for (size_t i = 0; i < count; i++)
        procs[i] = (proc_t){.job = space->id, .rank = ranks ? ranks->items[i] : RANK_ALL};
    bytes_t *contribution = barrier->exchange->contribute(&barrier->members);
    space->host->request(space->host->context,
                         &(message_t){.type = MSG_FENCE,
                                      .fence = {.purpose = barrier->purpose,
                                                .procs = procs,
                                                .proc_count = count,
                                                .contribution = span_of(contribution)}},
                         (replier_t){on_fence_done, barrier});
    bytes_unref(contribution);
    free(procs);
}

void barrier_enter(request_t *request, const char *purpose, const idset_t *ranks,
                   const exchange_t *exchange)
{
    const client_t *client = request->client;
    if (ranks && ranks->count == client->space->job->map.size)
        ranks = NULL;
    barrier_t *barrier = find_or_add(client->space, purpose, ranks, exchange);
    const idset_t *local = &barrier->members.ranks;
    size_t index =
        (size_t) (ids_find(local->items, local->count, client->proc.rank) - local->items);
    request_t *earlier = barrier->members.requests[index];
    if (earlier && !request_is_stale(earlier))
        client_fail_job(client, "entered a %s twice at once; each thread needs a tag of its own",
                        purpose);
    barrier->members.requests[index] = request;
    if (earlier)
        request_destroy(earlier);
    else if (++barrier->entered == local->count)
        start_fence(barrier, ranks);
}

void barriers_describe(const space_t *space, roll_answer_t *roll)
{
    for (const barrier_t *barrier = space->barriers; barrier; barrier = barrier->hh.next) {
        const members_t *members = &barrier->members;
        if (barrier->entered == 0 || barrier->entered == members->ranks.count)
            continue;
        local_wait_t *wait = APPEND(roll->local_waits, roll->local_wait_count);
        *wait = (local_wait_t){
            .job = space->id, .purpose = xstrdup(barrier->purpose), .is_certain = true};
        for (size_t i = 0; i < members->ranks.count; i++)
            if (!members->requests[i])
                *APPEND(wait->missing, wait->missing_count) = members->ranks.items[i];
    }
}

static void barrier_destroy(barrier_t *barrier)
{
    for (size_t i = 0; i < barrier->members.ranks.count; i++)
        request_destroy(barrier->members.requests[i]);
    free(barrier->members.requests);
    idset_clear(&barrier->members.ranks);
    free(barrier->purpose);
    free(barrier);
}

void barriers_destroy(space_t *space)
{
    HASH_DESTROY(space->barriers, barrier_destroy);
}
