/* Takes each message straight to the modules that have registered for its type. */
#pragma once

#include "orte/proto/message.h"

/* A handler may take an owned part of the message, and must then leave zeroes. */
typedef void message_fn(void *context, message_t *message);

typedef struct {
    message_type_t type;
    message_fn *handle;
} handler_t;

/* A zeroed dispatcher has no handlers. */
typedef struct {
    struct {
        const handler_t *handlers;
        void *context;
    } * modules;
    size_t count;
} dispatcher_t;

/* Borrows the table, which ends with a row of zeroes. */
void dispatcher_add(dispatcher_t *dispatcher, const handler_t *handlers, void *context);
/* Must not be called from one of this dispatcher's handlers. */
void dispatcher_remove(dispatcher_t *dispatcher, const void *context);
void dispatcher_clear(dispatcher_t *dispatcher);

/* Calls every handler for the type, in the order in which they were added. False if there is none.
 */
bool dispatch(const dispatcher_t *dispatcher, message_t *message);
