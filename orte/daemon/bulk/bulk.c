/* Opens and closes transfers, and is the end of each that a member other than the head has. Such a
 * member always has the next xcast open, and reports any failure to the head, which decides. */
#include "orte/daemon/bulk/bulk.h"

#include "opal/util/containers.h"
#include "orte/daemon/bulk/transfer.h"
#include "orte/daemon/parts.h"

enum { REQUEST_RADIX = 16 };

struct bulk {
    const daemon_parts_t *daemon;
    dispatcher_t dispatcher;
    transfer_t *open;
    uint32_t last_number;
};

const daemon_parts_t *bulk_daemon(const bulk_t *bulk)
{
    return bulk->daemon;
}

transfer_t *transfer_find(const bulk_t *bulk, uint32_t number)
{
    transfer_t *transfer;
    DL_SEARCH_SCALAR(bulk->open, transfer, number, number);
    return transfer;
}

/* Takes the members, which must be rising and have this daemon among them. */
static transfer_t *add_transfer(bulk_t *bulk, uint32_t number, idset_t members)
{
    const daemon_parts_t *daemon = bulk->daemon;
    transfer_t *transfer = NEW(transfer_t);
    *transfer = (transfer_t){
        .bulk = bulk,
        .number = number,
        .members = members,
        .self = (uint32_t) (ids_find(members.items, members.count, daemon->self) - members.items),
        .nearness = nearness_create(fences_switches(daemon->fences), members.items,
                                    (uint32_t) members.count)};
    DL_APPEND(bulk->open, transfer);
    collectives_open_transfer(daemon->collectives, number);
    return transfer;
}

transfer_t *transfer_open(bulk_t *bulk, const idset_t *daemons)
{
    idset_t members = idset_of(daemons->items, daemons->count);
    idset_add(&members, DAEMON_HEAD);
    idset_sort(&members);
    overlay_send(bulk->daemon->overlay, DAEMON_ALL,
                 &(message_t){.type = MSG_TRANSFER_OPEN,
                              .request = ++bulk->last_number,
                              .ranks = {.items = members.items, .count = members.count}});
    return add_transfer(bulk, bulk->last_number, members);
}

static void remove_transfer(transfer_t *transfer)
{
    transfer->is_closing = true;
    collectives_close_transfer(transfer->bulk->daemon->collectives, transfer->number);
    DL_DELETE(transfer->bulk->open, transfer);
    nearness_clear(&transfer->nearness);
    idset_clear(&transfer->members);
    free(transfer);
}

void transfer_close(transfer_t *transfer)
{
    overlay_send(transfer->bulk->daemon->overlay, DAEMON_ALL,
                 &(message_t){.type = MSG_TRANSFER_CLOSE, .request = transfer->number});
    remove_transfer(transfer);
}

void transfer_start(transfer_t *transfer, grpcomm_operation_t operation, span_t chunk,
                    grpcomm_done_fn *done)
{
    grpcomm_start(collectives_base(transfer->bulk->daemon->collectives),
                  &(grpcomm_call_t){.group = {.digest = {(uint8_t) operation},
                                              .scope = TRANSFER_SCOPES + transfer->number},
                                    .operation = operation,
                                    .daemons = transfer->members.items,
                                    .size = (uint32_t) transfer->members.count,
                                    .self = transfer->self,
                                    .contribution = chunk,
                                    .done = done,
                                    .context = transfer,
                                    .nearness = transfer->nearness});
}

bool transfer_deliver(const transfer_t *transfer, span_t chunk)
{
    const bulk_t *bulk = transfer->bulk;
    unpacker_t in = {.rest = chunk};
    unpack_u8(&in);
    while (in.rest.size > 0 && !in.failed) {
        message_t message;
        bool is_sound =
            message_decode(unpack_blob(&in), (span_t){0}, bulk->daemon->fleet->size, &message);
        message.request = transfer->number;
        in.failed |= !is_sound || !dispatch(&bulk->dispatcher, &message);
        message_release(&message);
    }
    return !in.failed;
}

/* A member's end */

static void report_failure(const transfer_t *transfer, const char *why)
{
    if (!transfer->is_closing)
        overlay_tell_head(
            transfer->bulk->daemon->overlay,
            &(message_t){.type = MSG_TRANSFER_FAILED, .request = transfer->number, .text = why});
}

static void on_confirmed(void *transfer, const blocks_t *result, const char *failure)
{
    if (failure)
        report_failure(transfer, failure);
}

static void on_chunk(void *context, const blocks_t *result, const char *failure)
{
    transfer_t *transfer = context;
    span_t chunk = failure ? (span_t){0} : blocks_payloads(result);
    if (failure || !transfer_deliver(transfer, chunk)) {
        report_failure(transfer, failure ? failure : "its data arrived damaged");
        return;
    }
    if (chunk.data[0])
        transfer_start(transfer, GRPCOMM_BARRIER, (span_t){0}, on_confirmed);
    watch_trigger(transfer->next_chunk);
}

static void await_chunk(void *transfer)
{
    transfer_start(transfer, GRPCOMM_XCAST, (span_t){0}, on_chunk);
}

static void leave(transfer_t *transfer)
{
    watch_destroy(transfer->next_chunk);
    remove_transfer(transfer);
}

/* Messages */

static void on_open(void *context, message_t *message)
{
    bulk_t *bulk = context;
    const daemon_parts_t *daemon = bulk->daemon;
    idset_t members = idset_of(message->ranks.items, message->ranks.count);
    idset_sort(&members);
    if (daemon->self == DAEMON_HEAD || !ids_find(members.items, members.count, daemon->self)) {
        idset_clear(&members);
        return;
    }
    transfer_t *transfer = add_transfer(bulk, message->request, members);
    transfer->next_chunk = watch_timer(daemon->loop, await_chunk, transfer);
    dataplane_warm_up(daemon->plane);
    await_chunk(transfer);
}

static void on_close(void *bulk, message_t *message)
{
    transfer_t *transfer = transfer_find(bulk, message->request);
    if (transfer)
        leave(transfer);
}

static void on_failed(void *bulk, message_t *message)
{
    const transfer_t *transfer = transfer_find(bulk, message->request);
    if (transfer && transfer->failed)
        transfer->failed(transfer->sender,
                         phrase_of("on %s, %s",
                                   fleet_name(bulk_daemon(bulk)->fleet, message->source),
                                   message->text)
                             .text);
}

static void on_lost(void *context, message_t *message)
{
    for (const transfer_t *each = ((bulk_t *) context)->open; each; each = each->next)
        if (each->failed && ids_find(each->members.items, each->members.count, message->lost))
            each->failed(each->sender, "a host was lost");
}

uint32_t bulk_parent(const bulk_t *bulk, uint32_t number)
{
    const transfer_t *transfer = transfer_find(bulk, number);
    return transfer && transfer->self > 0
               ? transfer->members.items[(transfer->self - 1) / REQUEST_RADIX]
               : DAEMON_HEAD;
}

void bulk_listen(bulk_t *bulk, const handler_t *handlers, void *context)
{
    dispatcher_add(&bulk->dispatcher, handlers, context);
}

bulk_t *bulk_create(const daemon_parts_t *daemon)
{
    static const handler_t messages[] = {{MSG_TRANSFER_OPEN, on_open},
                                         {MSG_TRANSFER_CLOSE, on_close},
                                         {MSG_TRANSFER_FAILED, on_failed},
                                         {MSG_LOST, on_lost},
                                         {0}};
    bulk_t *bulk = xmemdup(&(bulk_t){.daemon = daemon}, sizeof *bulk);
    overlay_listen(daemon->overlay, messages, bulk);
    return bulk;
}

void bulk_destroy(bulk_t *bulk)
{
    transfer_t *transfer, *next;
    DL_FOREACH_SAFE (bulk->open, transfer, next)
        leave(transfer);
    dispatcher_clear(&bulk->dispatcher);
    free(bulk);
}
