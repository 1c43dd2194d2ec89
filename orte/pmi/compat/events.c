#include "orte/pmi/compat/events.h"

#include "orte/pmi/compat/imports.h"

static struct event_base *offered;

static struct event_base *give_event_base(void)
{
    struct event_base *base = offered ? offered : event_base_new();
    offered = NULL;
    return base;
}

static bool is_sharing;
static _Thread_local bool runs_at_once;

static void activate_or_run(struct event *event, int what, short calls)
{
    if (runs_at_once)
        event_get_callback(event)(event_get_fd(event), (short) what, event_get_callback_arg(event));
    else
        event_active(event, what, calls);
}

bool events_share_loop(loop_t *loop)
{
    offered = loop_base(loop);
    is_sharing = imports_redirect("event_active", (import_t *) activate_or_run) &&
                 imports_redirect("event_base_new", (import_t *) give_event_base);
    return is_sharing;
}

void events_run_at_once(bool at_once)
{
    runs_at_once = at_once && is_sharing;
}
