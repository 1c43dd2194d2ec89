/* The functions that a component calls (`host`), and the delivery of messages to the component. The
 * mailbox has one slot for each sender and step, so `receive` gets a message at most once, and only
 * after the component has expected it; an early message is parked, within a limit. A component that
 * breaks a rule fails the collective, and host_finish accepts only a result with exactly the wanted
 * blocks. The collective owns every set and allocation that the component gets, and frees them in
 * collective_destroy. */
#include "orte/mca/grpcomm/base/collective.h"
#include "opal/util/idset.h"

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

static void host_send_noted(rollcall_coll_t *view, uint32_t to, uint32_t step,
                            const blocks_t *blocks, uint64_t note)
{
    collective_t *collective = (collective_t *) view;
    if (!may_address(collective, "sent to", to))
        return;
    collective->envelope.step = step;
    collective->envelope.note = note;
    collective->shared->send(collective->shared->context, collective->call.daemons[to],
                             &collective->envelope, blocks);
}

static void host_send(rollcall_coll_t *view, uint32_t to, uint32_t step, const blocks_t *blocks)
{
    host_send_noted(view, to, step, blocks, 0);
}

static uint64_t parked_size(const blocks_t *blocks)
{
    return GRPCOMM_ENVELOPE_BYTES + blocks_encoded_size(blocks);
}

static void unpark(collective_t *collective, const slot_t *slot)
{
    collective->shared->stats.parked_bytes -= parked_size(slot->blocks);
    *collective->scope_parked -= parked_size(slot->blocks);
}

static void host_expect(rollcall_coll_t *view, uint32_t from, uint32_t step)
{
    collective_t *collective = (collective_t *) view;
    if (!may_address(collective, "expected", from))
        return;
    slot_t *slot = mailbox_slot(&collective->mailbox, from, step);
    if (slot->state == SLOT_UNKNOWN) {
        slot->state = SLOT_EXPECTED;
    } else if (slot->state == SLOT_PARKED) {
        unpark(collective, slot);
        mailbox_make_ready(&collective->mailbox, slot);
    } else {
        collective_fail(collective, "member %u expected step %u from member %u twice", view->self,
                        step, from);
    }
}

static void host_cancel(rollcall_coll_t *view, uint32_t from, uint32_t step)
{
    collective_t *collective = (collective_t *) view;
    slot_t *slot = mailbox_slot(&collective->mailbox, from, step);
    if (slot->state == SLOT_EXPECTED)
        slot->state = SLOT_UNKNOWN;
    else
        collective_fail(collective, "member %u cancelled step %u from member %u, which %s",
                        view->self, step, from,
                        slot->state == SLOT_UNKNOWN ? "it did not expect" : "has come");
}

static void host_finish(rollcall_coll_t *view, const blocks_t *result)
{
    collective_t *collective = (collective_t *) view;
    uint32_t wanted = collective->call.operation == GRPCOMM_XCAST ? 1 : view->size;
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

static const blocks_t *join_all(collective_t *collective, const blocks_t *const *sets, size_t count)
{
    blocks_t *joined;
    uint32_t shared;
    if (!blocks_join(sets, count, &joined, &shared))
        collective_fail(collective, "member %u got the block of member %u twice",
                        collective->view.self, shared);
    return keep(collective, joined);
}

static const blocks_t *host_join(rollcall_coll_t *view, const blocks_t *a, const blocks_t *b)
{
    return join_all((collective_t *) view, (const blocks_t *[]){a, b}, 2);
}

static void host_collect(rollcall_coll_t *view, const blocks_t *blocks)
{
    collective_t *collective = (collective_t *) view;
    *APPEND(collective->collected, collective->collected_count) = blocks;
}

static const blocks_t *host_collected(rollcall_coll_t *view)
{
    collective_t *collective = (collective_t *) view;
    return join_all(collective, collective->collected, collective->collected_count);
}

static const blocks_t *host_piece(rollcall_coll_t *view, const blocks_t *blocks, uint32_t index,
                                  uint32_t count)
{
    collective_t *collective = (collective_t *) view;
    if (index < count)
        return keep(collective, blocks_piece(blocks, index, count));
    collective_fail(collective, "member %u asked for piece %u of %u, which are counted from 0",
                    view->self, index, count);
    return NULL;
}

static void *host_allocate(rollcall_coll_t *view, size_t size)
{
    collective_t *collective = (collective_t *) view;
    return *APPEND(collective->allocated, collective->allocated_count) =
               collective->algorithm->allocate(1, size);
}

static const blocks_t *host_slice(rollcall_coll_t *view, const blocks_t *blocks, uint32_t first,
                                  uint32_t count)
{
    return keep((collective_t *) view, blocks_slice(blocks, first, count, view->size));
}

static const rollcall_grpcomm_host_t host = {.send = host_send,
                                             .expect = host_expect,
                                             .finish = host_finish,
                                             .join = host_join,
                                             .slice = host_slice,
                                             .bytes = blocks_bytes,
                                             .count = blocks_count,
                                             .piece = host_piece,
                                             .collect = host_collect,
                                             .collected = host_collected,
                                             .send_noted = host_send_noted,
                                             .cancel = host_cancel,
                                             .allocate = host_allocate};

/* The only place that calls `receive`, and never from inside the component. */
static void consume_ready(collective_t *collective)
{
    for (const slot_t *slot; !collective->ended && (slot = mailbox_take(&collective->mailbox));) {
        collective->envelope.depth = MAX(collective->envelope.depth, slot->depth + 1);
        collective->view.note = slot->note;
        collective->algorithm->steps->receive(&collective->view, slot->from, slot->step,
                                              slot->blocks);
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

void collective_start(collective_t *collective, const grpcomm_call_t *call,
                      const grpcomm_algorithm_t *algorithm)
{
    bool is_xcast = call->operation == GRPCOMM_XCAST;
    grpcomm_terms_t terms = {
        .operation = call->operation, .size = call->size, .root = is_xcast ? call->root : 0};
    memcpy(terms.algorithm, algorithm->name, strnlen(algorithm->name, sizeof terms.algorithm - 1));
    agree(collective, &terms);
    collective->call = *call;
    collective->algorithm = algorithm;
    collective->envelope.from = call->self;
    collective->view = (rollcall_coll_t){.host = &host,
                                         .size = call->size,
                                         .self = call->self,
                                         .root = terms.root,
                                         .params = algorithm->params,
                                         .state = algorithm->allocate(1, algorithm->state_size),
                                         .values = algorithm->values,
                                         .nearness = call->nearness};
    if (collective->ended)
        return;
    span_t payload = call->operation == GRPCOMM_BARRIER ? (span_t){0} : call->contribution;
    bool contributes = !is_xcast || call->self == call->root;
    algorithm->steps->start(&collective->view,
                            contributes ? keep(collective, blocks_single(call->self, payload))
                                        : NULL);
    consume_ready(collective);
}

bool collective_deliver(collective_t *collective, const grpcomm_envelope_t *envelope,
                        const blocks_t *blocks)
{
    grpcomm_stats_t *stats = &collective->shared->stats;
    agree(collective, &envelope->terms);
    slot_t *slot = mailbox_slot(&collective->mailbox, envelope->from, envelope->step);
    if (slot->state > SLOT_EXPECTED) {
        stats->repeats++;
        return true;
    }
    if (slot->state == SLOT_EXPECTED) {
        mailbox_make_ready(&collective->mailbox, slot);
    } else if (parked_size(blocks) <= collective->shared->park_limit - *collective->scope_parked) {
        slot->state = SLOT_PARKED;
        stats->parked_bytes += parked_size(blocks);
        *collective->scope_parked += parked_size(blocks);
    } else {
        return false;
    }
    slot->depth = envelope->depth;
    slot->note = envelope->note;
    slot->blocks = blocks_ref(blocks);
    consume_ready(collective);
    return true;
}

uint32_t *collective_awaited(const collective_t *collective, size_t *count)
{
    const mailbox_t *mailbox = &collective->mailbox;
    uint32_t *members = NULL;
    for (uint32_t i = 0; i < mailbox->count; i++)
        if (mailbox->slots[i].state == SLOT_EXPECTED)
            *APPEND(members, *count) = mailbox->slots[i].from;
    *count = ids_sort_unique(members, *count);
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
    grpcomm_stats_t *stats = &collective->shared->stats;
    for (uint32_t i = 0; i < collective->mailbox.count; i++) {
        const slot_t *slot = &collective->mailbox.slots[i];
        stats->unwanted += slot->state == SLOT_PARKED;
        stats->abandoned +=
            collective->result && (slot->state == SLOT_EXPECTED || slot->state == SLOT_READY);
        if (slot->state == SLOT_PARKED)
            unpark(collective, slot);
    }
    mailbox_clear(&collective->mailbox);
    for (size_t i = 0; i < collective->owned_count; i++)
        blocks_unref(collective->owned[i]);
    for (size_t i = 0; i < collective->allocated_count; i++)
        collective->algorithm->release(collective->allocated[i]);
    if (collective->algorithm)
        collective->algorithm->release(collective->view.state);
    free(collective->owned);
    free(collective->collected);
    free(collective->allocated);
    free(collective->failure);
    free(collective);
}
