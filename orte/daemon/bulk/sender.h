/* The head's end of a transfer. */
#pragma once

#include "opal/util/idset.h"
#include "orte/daemon/bulk/bulk.h"

typedef struct sender sender_t;

/* Both run from the loop, and may destroy the sender. */
typedef struct {
    /* sender_has_room or sender_is_confirmed may have become true. This also follows creation. */
    callback_fn *advanced;
    /* Nothing more will arrive. `why` is NULL if that is because one of the daemons is lost. */
    void (*failed)(void *context, const char *why);
} sender_handlers_t;

/* Opens a transfer to these daemons, which may include the head's own. */
sender_t *sender_create(bulk_t *bulk, const idset_t *daemons, const sender_handlers_t *handlers,
                        void *context);
/* What has not arrived is dropped. A daemon takes nothing more once it has a message that the head
 * sends after this. Accepts NULL. */
void sender_destroy(sender_t *sender);
/* The `context` of the transfer with this number, or NULL if that has been closed. */
void *sender_find_context(const bulk_t *bulk, uint32_t transfer);

/* Always takes the message, so the caller should make more only while there is room. */
void sender_send(sender_t *sender, const message_t *message);
bool sender_has_room(const sender_t *sender);

/* Has all that was sent confirmed at once, rather than after a while. */
void sender_confirm(sender_t *sender);
/* Whether every daemon has handled every message. */
bool sender_is_confirmed(const sender_t *sender);
/* How many bytes of messages they are all known to have handled. */
uint64_t sender_confirmed_bytes(const sender_t *sender);
