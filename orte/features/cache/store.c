#include "orte/features/cache/store.h"

#include "opal/util/containers.h"

typedef struct item {
    item_key_t key;
    bytes_t *data;     /* NULL unless it is kept */
    uint32_t arrivals; /* in this transfer */
    bool is_asked;     /* since the last of those, for this host or one below */
    bool was_used;
    item_waiter_t *waiters;
    struct item *prev, *next;
    UT_hash_handle hh;
} item_t;

struct item_store {
    const daemon_parts_t *daemon;
    uint32_t session;
    uint32_t transfer; /* 0 until the first has begun here */
    item_t *items;
    item_t *kept; /* the least recently used first */
    uint64_t kept_bytes, most_bytes, used_bytes;
};

item_store_t *item_store_create(const daemon_parts_t *daemon, uint32_t session, uint64_t most_bytes)
{
    return xmemdup(&(item_store_t){.daemon = daemon, .session = session, .most_bytes = most_bytes},
                   sizeof(item_store_t));
}

static void item_destroy(item_t *item)
{
    bytes_unref(item->data);
    free(item);
}

void item_store_destroy(item_store_t *store)
{
    HASH_DESTROY(store->items, item_destroy);
    free(store);
}

static item_t *find_or_add(item_store_t *store, item_key_t key)
{
    item_t *item;
    HASH_FIND(hh, store->items, &key, sizeof key, item);
    if (!item) {
        item = xmemdup(&(item_t){.key = key}, sizeof *item);
        HASH_ADD(hh, store->items, key, sizeof key, item);
    }
    return item;
}

static void send_request(const item_store_t *store, uint32_t daemon, uint32_t transfer,
                         item_message_t request)
{
    message_t message = {.type = MSG_CACHE_REQUEST, .request = transfer, .payload = &request};
    if (daemon == DAEMON_HEAD)
        overlay_tell_head(store->daemon->overlay, &message);
    else
        dataplane_send(store->daemon->plane, daemon, &message);
}

static void ask(const item_store_t *store, item_t *item)
{
    if (item->is_asked || !store->transfer)
        return;
    item->is_asked = true;
    send_request(
        store, bulk_parent(store->daemon->bulk, store->transfer), store->transfer,
        (item_message_t){.session = store->session, .key = item->key, .arrivals = item->arrivals});
}

static void note_use(item_store_t *store, item_t *item, size_t size)
{
    store->used_bytes += !item->was_used && item->key.part < PART_LISTING ? size : 0;
    item->was_used = true;
}

bool item_store_get(item_store_t *store, item_key_t key, span_t *data, item_waiter_t *waiter)
{
    item_t *item = find_or_add(store, key);
    if (!item->data) {
        waiter->item = item;
        DL_APPEND(item->waiters, waiter);
        ask(store, item);
        return false;
    }
    DL_DELETE(store->kept, item);
    DL_APPEND(store->kept, item);
    note_use(store, item, item->data->size);
    *data = span_of(item->data);
    return true;
}

void item_store_cancel(item_waiter_t *waiter)
{
    if (waiter->item)
        DL_DELETE(waiter->item->waiters, waiter);
    waiter->item = NULL;
}

/* It is copied, or it would keep its whole chunk in memory. The newest item always stays. */
static void keep(item_store_t *store, item_t *item, span_t data)
{
    while (store->kept && store->kept_bytes + data.size > store->most_bytes) {
        item_t *oldest = store->kept;
        DL_DELETE(store->kept, oldest);
        store->kept_bytes -= oldest->data->size;
        bytes_unref(oldest->data);
        oldest->data = NULL;
    }
    item->data = bytes_copy(data.data, data.size);
    store->kept_bytes += data.size;
    DL_APPEND(store->kept, item);
}

/* An error is not kept, as the next read may succeed. */
static void take_item(item_store_t *store, const item_message_t *message)
{
    item_t *item = find_or_add(store, message->key);
    item->arrivals++;
    item->is_asked = false;
    if (!item->data && !message->error)
        keep(store, item, message->data);
    if (item->waiters && !message->error)
        note_use(store, item, message->data.size);
    item_waiter_t *waiters = item->waiters, *waiter, *next;
    item->waiters = NULL;
    DL_FOREACH_SAFE (waiters, waiter, next) {
        waiter->item = NULL;
        waiter->arrived(waiter, message->error, message->data);
    }
}

static void begin_transfer(item_store_t *store, uint32_t transfer)
{
    store->transfer = transfer;
    for (item_t *item = store->items; item; item = item->hh.next) {
        item->arrivals = 0;
        item->is_asked = false;
        if (item->waiters)
            ask(store, item);
    }
}

/* A host below may be further on in the transfer than this one, or in a later transfer. Its request
 * then goes straight to the head. One from an earlier transfer will be made again. */
static void pass_on(item_store_t *store, uint32_t transfer, const item_message_t *request)
{
    item_t *item = find_or_add(store, request->key);
    if (transfer > store->transfer ||
        (transfer == store->transfer && request->arrivals > item->arrivals))
        send_request(store, DAEMON_HEAD, transfer, *request);
    else if (transfer == store->transfer && request->arrivals == item->arrivals)
        ask(store, item);
}

void item_store_take(item_store_t *store, const message_t *message)
{
    if (message->type == MSG_CACHE_BEGIN)
        begin_transfer(store, message->request);
    else if (message->type == MSG_CACHE_ITEM)
        take_item(store, message->payload);
    else
        pass_on(store, message->request, message->payload);
}

uint64_t item_store_bytes_used(const item_store_t *store)
{
    return store->used_bytes;
}
