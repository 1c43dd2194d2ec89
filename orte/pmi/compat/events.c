#include "orte/pmi/compat/events.h"

#include "orte/pmi/compat/imports.h"

static struct event_base *offered;

static struct event_base *give_event_base(void)
{
    struct event_base *base = offered ? offered : event_base_new();
    offered = NULL;
    return base;
}

/* Only the thread that is starting libpmix sets it. */
static _Thread_local bool is_starting;

static void activate_or_run(struct event *event, int what, short calls)
{
    if (is_starting)
        event_get_callback(event)(event_get_fd(event), (short) what, event_get_callback_arg(event));
    else
        event_active(event, what, calls);
}

bool events_share_loop(loop_t *loop)
{
    offered = loop_base(loop);
    is_starting = imports_redirect("event_active", (import_t *) activate_or_run) &&
                  imports_redirect("event_base_new", (import_t *) give_event_base);
    return is_starting;
}

void events_note_started(void)
{
    is_starting = false;
}
