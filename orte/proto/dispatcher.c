#include "orte/proto/dispatcher.h"

void dispatcher_add(dispatcher_t *dispatcher, const handler_t *handlers, void *context)
{
    *APPEND(dispatcher->modules, dispatcher->count) =
        (__typeof__(*dispatcher->modules)){handlers, context};
}

void dispatcher_remove(dispatcher_t *dispatcher, const void *context)
{
    size_t kept = 0;
    for (size_t i = 0; i < dispatcher->count; i++)
        if (dispatcher->modules[i].context != context)
            dispatcher->modules[kept++] = dispatcher->modules[i];
    dispatcher->count = kept;
}

void dispatcher_clear(dispatcher_t *dispatcher)
{
    free(dispatcher->modules);
    *dispatcher = (dispatcher_t){0};
}

bool dispatch(const dispatcher_t *dispatcher, message_t *message)
{
    bool is_handled = false;
    for (size_t i = 0; i < dispatcher->count; i++) {
        for (const handler_t *handler = dispatcher->modules[i].handlers; handler->type; handler++) {
            if (handler->type == message->type) {
                handler->handle(dispatcher->modules[i].context, message);
                is_handled = true;
            }
        }
    }
    return is_handled;
}
