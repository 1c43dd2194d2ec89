/* Messages wait in a queue, and leave as chunks while the window allows. Those that are sent in one
 * turn of the loop share a chunk. The window follows the time that a confirmation takes, so that it
 * fills a fast network, and on a slow one holds only a fraction of a second's bytes. */
#include "orte/daemon/bulk/sender.h"

#include "opal/util/containers.h"
#include "orte/daemon/bulk/transfer.h"
#include "orte/daemon/parts.h"

enum { SMALLEST_WINDOW = 2 << 20, LARGEST_WINDOW = 16 << 20, CHUNKS_IN_A_WINDOW = 4 };
#define QUICK_SECONDS 0.05
#define SLOW_SECONDS 0.25
/* Small chunks are confirmed together, when no more have followed for so long. */
#define IDLE_SECONDS 0.2

typedef struct queued {
    frame_t frame;
    struct queued *prev, *next;
} queued_t;

/* A barrier that is under way. */
typedef struct confirmation {
    uint64_t up_to; /* the bytes that had been sent when it began */
    double began;
    struct confirmation *prev, *next;
} confirmation_t;

struct sender {
    transfer_t *transfer;
    const daemon_parts_t *daemon;
    const sender_handlers_t *handlers;
    void *context;
    bool is_for_head_too;
    queued_t *queue;
    uint64_t queued, sent, asked, confirmed; /* bytes; each is at most the one before */
    uint64_t window;
    bool is_hurried;
    confirmation_t *confirmations; /* the oldest first */
    char *failure;
    watch_t *worker, *idleness;
};

static uint64_t chunk_bytes(const sender_t *sender)
{
    return sender->window / CHUNKS_IN_A_WINDOW;
}

static void note_failure(sender_t *sender, const char *why)
{
    default_text(&sender->failure, why);
    watch_trigger(sender->worker);
}

static void note_any_failure(void *context, const blocks_t *result, const char *failure)
{
    const transfer_t *transfer = context;
    if (failure && !transfer->is_closing)
        note_failure(transfer->sender, failure);
}

/* Every member begins its barriers in order, so the end of any vouches for the oldest. */
static void on_confirmed(void *context, const blocks_t *result, const char *failure)
{
    note_any_failure(context, result, failure);
    if (failure)
        return;
    sender_t *sender = ((transfer_t *) context)->sender;
    confirmation_t *oldest = sender->confirmations;
    double seconds = loop_now(sender->daemon->loop) - oldest->began;
    if (seconds < QUICK_SECONDS && sender->queue)
        sender->window = MIN(sender->window + chunk_bytes(sender), LARGEST_WINDOW);
    else if (seconds > SLOW_SECONDS)
        sender->window = MAX(sender->window - chunk_bytes(sender), SMALLEST_WINDOW);
    sender->confirmed = oldest->up_to;
    DL_DELETE(sender->confirmations, oldest);
    free(oldest);
    watch_trigger(sender->worker);
}

static void pack_first(sender_t *sender, packer_t *chunk)
{
    queued_t *first = sender->queue;
    frame_t frame = first->frame;
    pack_u32(chunk, (uint32_t) frame_size(frame));
    pack_raw(chunk, frame.head->data, frame.head->size);
    pack_raw(chunk, frame.tail.data, frame.tail.size);
    sender->sent += frame_size(frame);
    DL_DELETE(sender->queue, first);
    frame_unref(frame);
    free(first);
}

static void begin_confirmation(sender_t *sender)
{
    confirmation_t *confirmation = NEW(confirmation_t);
    *confirmation =
        (confirmation_t){.up_to = sender->sent, .began = loop_now(sender->daemon->loop)};
    DL_APPEND(sender->confirmations, confirmation);
    sender->asked = sender->sent;
    transfer_start(sender->transfer, GRPCOMM_BARRIER, (span_t){0}, on_confirmed);
}

static void send_chunk(sender_t *sender)
{
    packer_t packer = {0};
    pack_u8(&packer, false);
    while (sender->queue && packer.bytes->size < chunk_bytes(sender))
        pack_first(sender, &packer);
    bool is_confirmed = sender->sent - sender->asked >= chunk_bytes(sender) ||
                        (sender->is_hurried && !sender->queue);
    bytes_t *chunk = packer_finish(&packer);
    chunk->data[0] = is_confirmed;
    transfer_start(sender->transfer, GRPCOMM_XCAST, span_of(chunk), note_any_failure);
    if (sender->is_for_head_too && !transfer_deliver(sender->transfer, span_of(chunk)))
        note_failure(sender, "the launch host does not take its messages");
    if (is_confirmed)
        begin_confirmation(sender);
    else
        timer_set(sender->idleness, IDLE_SECONDS);
    bytes_unref(chunk);
}

static bool has_lost_member(const sender_t *sender)
{
    const idset_t *members = &sender->transfer->members;
    for (size_t i = 0; i < members->count; i++)
        if (membership_is_lost(overlay_membership(sender->daemon->overlay), members->items[i]))
            return true;
    return false;
}

/* One chunk in each turn, so that the head's loop serves its other work between them. */
static void work(void *context)
{
    sender_t *sender = context;
    if (sender->failure) {
        sender->handlers->failed(sender->context, has_lost_member(sender) ? NULL : sender->failure);
        return;
    }
    bool is_owed = sender->is_hurried && !sender->queue && sender->asked < sender->sent;
    if (is_owed || (sender->queue && sender->sent - sender->confirmed < sender->window)) {
        send_chunk(sender);
        timer_set(sender->worker, 0);
    }
    sender->is_hurried &= sender->asked < sender->queued;
    sender->handlers->advanced(sender->context);
}

void sender_send(sender_t *sender, const message_t *message)
{
    queued_t *queued = xmemdup(&(queued_t){.frame = message_encode(message)}, sizeof *queued);
    DL_APPEND(sender->queue, queued);
    sender->queued += frame_size(queued->frame);
    watch_trigger(sender->worker);
}

bool sender_has_room(const sender_t *sender)
{
    return sender->queued - sender->sent < 2 * chunk_bytes(sender);
}

void sender_confirm(sender_t *sender)
{
    if (sender->asked < sender->queued && !sender->is_hurried) {
        sender->is_hurried = true;
        watch_trigger(sender->worker);
    }
}

static void on_idle(void *sender)
{
    sender_confirm(sender);
}

bool sender_is_confirmed(const sender_t *sender)
{
    return sender->confirmed == sender->queued;
}

uint64_t sender_confirmed_bytes(const sender_t *sender)
{
    return sender->confirmed;
}

void *sender_find_context(const bulk_t *bulk, uint32_t number)
{
    const transfer_t *transfer = transfer_find(bulk, number);
    return transfer ? transfer->sender->context : NULL;
}

sender_t *sender_create(bulk_t *bulk, const idset_t *daemons, const sender_handlers_t *handlers,
                        void *context)
{
    const daemon_parts_t *daemon = bulk_daemon(bulk);
    sender_t *sender = NEW(sender_t);
    *sender = (sender_t){.transfer = transfer_open(bulk, daemons),
                         .daemon = daemon,
                         .handlers = handlers,
                         .context = context,
                         .window = SMALLEST_WINDOW,
                         .worker = watch_timer(daemon->loop, work, sender),
                         .idleness = watch_timer(daemon->loop, on_idle, sender)};
    sender->transfer->sender = sender;
    sender->transfer->failed = note_failure;
    for (size_t i = 0; i < daemons->count; i++)
        sender->is_for_head_too |= daemons->items[i] == DAEMON_HEAD;
    if (sender->transfer->members.count > 1)
        dataplane_warm_up(daemon->plane);
    watch_trigger(sender->worker);
    return sender;
}

void sender_destroy(sender_t *sender)
{
    if (!sender)
        return;
    transfer_close(sender->transfer);
    queued_t *queued, *next_queued;
    DL_FOREACH_SAFE (sender->queue, queued, next_queued) {
        frame_unref(queued->frame);
        free(queued);
    }
    confirmation_t *confirmation, *next;
    DL_FOREACH_SAFE (sender->confirmations, confirmation, next)
        free(confirmation);
    watch_destroy(sender->worker);
    watch_destroy(sender->idleness);
    free(sender->failure);
    free(sender);
}
