#include "orte/mca/grpcomm/base/collective.h"

#include "opal/util/containers.h"

/* The fate of the message (from, step). It outlives the message, so that repeats are recognized. */
struct slot {
    uint64_t key;
    bool expected;
    bool arrived;
    bool consumed;
    uint32_t depth;
    uint64_t parked_bytes;
    blocks_t *blocks;
    slot_t *prev, *next; /* in the ready queue */
    UT_hash_handle hh;
};

static uint32_t slot_sender(const slot_t *slot)
{
    return (uint32_t) (slot->key >> 32);
}

static slot_t *slot_get(collective_t *collective, uint32_t from, uint32_t step)
{
    uint64_t key = (uint64_t) from << 32 | step;
    slot_t *slot;
    HASH_FIND(hh, collective->slots, &key, sizeof key, slot);
    if (!slot) {
        slot = NEW(slot_t);
        slot->key = key;
        HASH_ADD(hh, collective->slots, key, sizeof key, slot);
    }
    return slot;
}

void collective_fail(collective_t *collective, const char *format, ...)
{
    if (collective->failure)
        return;
    va_list arguments;
    va_start(arguments, format);
    collective->failure = xvasprintf(format, arguments);
    va_end(arguments);
    collective->ended = true;
}

static const blocks_t *keep(collective_t *collective, blocks_t *blocks)
{
    *APPEND(collective->owned, collective->owned_count) = blocks;
    return blocks;
}

static bool may_address(collective_t *collective, const char *deed, uint32_t member)
{
    const rollcall_coll_t *view = &collective->view;
    if (collective->ended)
        collective_fail(collective, "member %u %s member %u after finishing", view->self, deed,
                        member);
    else if (member >= view->size || member == view->self)
        collective_fail(collective,
                        "member %u %s member %u, which is not one of the other members of 0-%u",
                        view->self, deed, member, view->size - 1);
    return !collective->ended;
}

static void host_send(rollcall_coll_t *view, uint32_t to, uint32_t step, const blocks_t *blocks)
{
    collective_t *collective = (collective_t *) view;
    if (!may_address(collective, "sent to", to))
        return;
    collective->envelope.step = step;
    collective->shared->send(collective->shared->context, collective->request.daemons[to],
                             &collective->envelope, blocks);
}

static void host_expect(rollcall_coll_t *view, uint32_t from, uint32_t step)
{
    collective_t *collective = (collective_t *) view;
    if (!may_address(collective, "expected", from))
        return;
    slot_t *slot = slot_get(collective, from, step);
    if (slot->expected)
        collective_fail(collective, "member %u expected step %u from member %u twice", view->self,
                        step, from);
    else if (slot->arrived)
        DL_APPEND(collective->ready, slot);
    slot->expected = true;
}

static void host_finish(rollcall_coll_t *view, const blocks_t *result)
{
    collective_t *collective = (collective_t *) view;
    uint32_t wanted = collective->request.operation == GRPCOMM_XCAST ? 1 : view->size;
    uint32_t gap = blocks_first_gap(result, view->root);
    if (collective->ended)
        collective_fail(collective, "member %u finished twice", view->self);
    else if (gap < view->root + wanted)
        collective_fail(collective, "member %u finished without the block of member %u", view->self,
                        gap);
    else if (blocks_count(result) != wanted)
        collective_fail(collective, "member %u finished with %u blocks, not %u", view->self,
                        blocks_count(result), wanted);
    collective->result = result;
    collective->ended = true;
}

static const blocks_t *host_join(rollcall_coll_t *view, const blocks_t *a, const blocks_t *b)
{
    collective_t *collective = (collective_t *) view;
    blocks_t *joined;
    uint32_t shared;
    if (!blocks_join(a, b, &joined, &shared))
        collective_fail(collective, "member %u got the block of member %u twice", view->self,
                        shared);
    return keep(collective, joined);
}

static const blocks_t *host_slice(rollcall_coll_t *view, const blocks_t *blocks, uint32_t first,
                                  uint32_t count)
{
    return keep((collective_t *) view, blocks_slice(blocks, first, count, view->size));
}

static const rollcall_grpcomm_host_t host = {host_send, host_expect, host_finish, host_join,
                                             host_slice};

static void unpark(collective_t *collective, slot_t *slot)
{
    collective->shared->stats.parked_bytes -= slot->parked_bytes;
    *collective->scope_parked -= slot->parked_bytes;
    slot->parked_bytes = 0;
}

/* The only place that calls `receive`, and never from inside the component. */
static void consume_ready(collective_t *collective)
{
    while (collective->ready && !collective->ended) {
        slot_t *slot = collective->ready;
        DL_DELETE(collective->ready, slot);
        unpark(collective, slot);
        slot->consumed = true;
        collective->envelope.depth = MAX(collective->envelope.depth, slot->depth + 1);
        collective->algorithm->steps->receive(&collective->view, slot_sender(slot),
                                              (uint32_t) slot->key, slot->blocks);
    }
}

/* The first terms that a collective sees, its own or a peer's, bind all the rest. */
static void agree(collective_t *collective, const grpcomm_terms_t *terms)
{
    grpcomm_terms_t *known = &collective->envelope.terms;
    if (known->size == 0)
        *known = *terms;
    else if (memcmp(known, terms, sizeof *terms) != 0)
        collective_fail(collective,
                        "the members disagree: one runs %s's %s of %u from root %u, another %s's "
                        "%s of %u from root %u",
                        known->algorithm, grpcomm_operation_name(known->operation), known->size,
                        known->root, terms->algorithm, grpcomm_operation_name(terms->operation),
                        terms->size, terms->root);
}

void collective_start(collective_t *collective, const grpcomm_request_t *request,
                      const grpcomm_algorithm_t *algorithm)
{
    bool is_xcast = request->operation == GRPCOMM_XCAST;
    grpcomm_terms_t terms = {.operation = request->operation,
                             .size = request->size,
                             .root = is_xcast ? request->root : 0};
    memcpy(terms.algorithm, algorithm->name, strnlen(algorithm->name, sizeof terms.algorithm - 1));
    agree(collective, &terms);
    collective->request = *request;
    collective->algorithm = algorithm;
    collective->envelope.from = request->self;
    collective->view =
        (rollcall_coll_t){&host,      request->size,     request->self,
                          terms.root, algorithm->params, xcalloc(1, algorithm->state_size)};
    if (collective->ended)
        return;
    span_t payload = request->operation == GRPCOMM_BARRIER ? (span_t){0} : request->contribution;
    bool contributes = !is_xcast || request->self == request->root;
    algorithm->steps->start(&collective->view,
                            contributes ? keep(collective, blocks_single(request->self, payload))
                                        : NULL);
    consume_ready(collective);
}

bool collective_deliver(collective_t *collective, const grpcomm_envelope_t *envelope,
                        const blocks_t *blocks)
{
    grpcomm_stats_t *stats = &collective->shared->stats;
    agree(collective, &envelope->terms);
    slot_t *slot = slot_get(collective, envelope->from, envelope->step);
    if (slot->arrived) {
        stats->repeats++;
        return true;
    }
    if (slot->expected) {
        DL_APPEND(collective->ready, slot);
    } else {
        uint64_t bytes = GRPCOMM_ENVELOPE_BYTES + blocks_encoded_size(blocks);
        if (bytes > collective->shared->park_limit - *collective->scope_parked)
            return false;
        slot->parked_bytes = bytes;
        stats->parked_bytes += bytes;
        *collective->scope_parked += bytes;
    }
    slot->arrived = true;
    slot->depth = envelope->depth;
    slot->blocks = blocks_ref(blocks);
    consume_ready(collective);
    return true;
}

uint32_t *collective_awaited(const collective_t *collective, size_t *count)
{
    uint32_t *members = NULL;
    for (const slot_t *slot = collective->slots; slot; slot = slot->hh.next)
        if (slot->expected && !slot->arrived)
            *APPEND(members, *count) = slot_sender(slot);
    return members;
}

collective_t *collective_create(shared_t *shared, const grpcomm_group_t *group, uint64_t sequence,
                                uint64_t *scope_parked)
{
    collective_t *collective = NEW(collective_t);
    collective->shared = shared;
    collective->scope_parked = scope_parked;
    collective->envelope = (grpcomm_envelope_t){.group = *group, .sequence = sequence, .depth = 1};
    return collective;
}

void collective_destroy(collective_t *collective)
{
    for (slot_t *slot = collective->slots; slot; slot = slot->hh.next) {
        collective->shared->stats.unwanted += slot->arrived && !slot->consumed;
        unpark(collective, slot);
        blocks_unref(slot->blocks);
    }
    HASH_DESTROY(collective->slots, free);
    for (size_t i = 0; i < collective->owned_count; i++)
        blocks_unref(collective->owned[i]);
    free(collective->owned);
    free(collective->view.state);
    free(collective->failure);
    free(collective);
}
