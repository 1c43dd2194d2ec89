/* One session's items on this host. It keeps those that were used last, up to a limit, asks for any
 * that is missing, and passes on the requests of the hosts below it. */
#pragma once
#include "orte/daemon/parts.h"
#include "orte/features/cache/cache.h"

typedef struct item_store item_store_t;

/* Borrows the daemon's parts. */
item_store_t *item_store_create(const daemon_parts_t *daemon, uint32_t session,
                                uint64_t most_bytes);
/* Once nobody waits. */
void item_store_destroy(item_store_t *store);

/* Belongs to the caller, and must stay in place while it waits. */
typedef struct item_waiter {
    /* `error` is an errno, or 0. The data is borrowed. It may ask for another item. */
    void (*arrived)(struct item_waiter *waiter, int error, span_t data);
    struct item *item;
    struct item_waiter *prev, *next;
} item_waiter_t;

/* True if the item is here; it is borrowed until the store's next message. Otherwise the waiter is
 * called when it comes. */
bool item_store_get(item_store_t *store, item_key_t key, span_t *data, item_waiter_t *waiter);
void item_store_cancel(item_waiter_t *waiter);

/* Takes any of the cache's messages for this session. */
void item_store_take(item_store_t *store, const message_t *message);
/* As cache_usage_t has it. */
uint64_t item_store_bytes_used(const item_store_t *store);
