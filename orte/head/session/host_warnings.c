#include "orte/head/session/host_warnings.h"

#include "opal/util/text.h"

/* How long a warning waits for other hosts to give it. Hosts find a bad route one after another. */
#define GATHERING_SECONDS 0.5
#define ROUTE_GATHERING_SECONDS 5.0

typedef struct {
    char *text;
    bool *has_said; /* by daemon */
    idset_t untold;
} warning_t;

struct host_warnings {
    const fleet_t *fleet;
    connection_t *connection;
    watch_t *deadline;
    warning_t *items;
    size_t count;
};

void host_warnings_flush(host_warnings_t *warnings)
{
    timer_cancel(warnings->deadline);
    for (size_t i = 0; i < warnings->count; i++) {
        warning_t *warning = &warnings->items[i];
        if (warning->untold.count > 0)
            connection_tell(warnings->connection, "%s: %s",
                            fleet_phrase(warnings->fleet, idset_take(&warning->untold)).text,
                            warning->text);
    }
}

static warning_t *find_or_add(host_warnings_t *warnings, const char *text)
{
    for (size_t i = 0; i < warnings->count; i++)
        if (same_text(warnings->items[i].text, text))
            return &warnings->items[i];
    warning_t *warning = APPEND(warnings->items, warnings->count);
    *warning =
        (warning_t){.text = xstrdup(text), .has_said = NEW_ARRAY(bool, warnings->fleet->size)};
    return warning;
}

void host_warnings_add(host_warnings_t *warnings, uint32_t daemon, const char *text)
{
    warning_t *warning = find_or_add(warnings, text);
    if (warning->has_said[daemon])
        return;
    warning->has_said[daemon] = true;
    idset_add(&warning->untold, daemon);
}

static void gather(host_warnings_t *warnings, const message_t *message, double seconds)
{
    host_warnings_add(warnings, message->source, message->text);
    if (!timer_is_set(warnings->deadline))
        timer_set(warnings->deadline, seconds);
}

static void on_warning(void *warnings, message_t *message)
{
    gather(warnings, message, GATHERING_SECONDS);
}

static void on_route_warning(void *warnings, message_t *message)
{
    gather(warnings, message, ROUTE_GATHERING_SECONDS);
}

void host_warnings_listen(host_warnings_t *warnings, dispatcher_t *reports)
{
    static const handler_t messages[] = {
        {MSG_WARNING, on_warning}, {MSG_ROUTE_WARNING, on_route_warning}, {0}};
    dispatcher_add(reports, messages, warnings);
}

static void on_deadline(void *warnings)
{
    host_warnings_flush(warnings);
}

host_warnings_t *host_warnings_create(const head_parts_t *head, connection_t *connection)
{
    host_warnings_t *warnings = NEW(host_warnings_t);
    *warnings = (host_warnings_t){.fleet = head->fleet,
                                  .connection = connection,
                                  .deadline = watch_timer(head->loop, on_deadline, warnings)};
    return warnings;
}

void host_warnings_destroy(host_warnings_t *warnings)
{
    for (size_t i = 0; i < warnings->count; i++) {
        free(warnings->items[i].text);
        free(warnings->items[i].has_said);
        idset_clear(&warnings->items[i].untold);
    }
    free(warnings->items);
    watch_destroy(warnings->deadline);
    free(warnings);
}
