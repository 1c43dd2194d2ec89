#include "orte/mca/plm/base/joiners.h"

#include "opal/util/bounds.h"
#include "opal/util/hostlist.h"
#include "opal/util/log.h"
#include "opal/util/loop.h"
#include "opal/util/text.h"

typedef struct joiner {
    joiners_t *joiners;
    char *name;
    link_t *link;
    struct joiner *prev, *next;
} joiner_t;

struct joiners {
    fleet_t *fleet;
    joiner_t *joiners; /* in order of name */
    uint32_t count;
    uint32_t last_number; /* 0 until all are there */
    bool *is_lost;        /* by daemon */
    watch_t *reminder;
    numbered_fn *numbered;
    void *context;
};

static void leave(joiner_t *joiner)
{
    DL_DELETE(joiner->joiners->joiners, joiner);
    joiner->joiners->count--;
    link_destroy(joiner->link);
    free(joiner->name);
    free(joiner);
}

static void on_message(void *context, message_t *message)
{
    leave(context); /* it has nothing to say before it is welcomed */
}

static void on_closed(void *context, const char *why)
{
    log_notice("the daemon on %s left before the others had joined; waiting for another",
               ((joiner_t *) context)->name);
    leave(context);
}

static void insert_by_name(joiners_t *joiners, joiner_t *joiner)
{
    joiner_t *later = joiners->joiners;
    while (later && strverscmp(later->name, joiner->name) < 0)
        later = later->next;
    DL_PREPEND_ELEM(joiners->joiners, later, joiner);
}

static void give_name(const joiners_t *joiners, uint32_t daemon, const char *name, bool is_taken)
{
    joiners->fleet->hosts[daemon].name =
        is_taken ? xasprintf("%s+%u", name, daemon) : xstrdup(name);
}

static void number_latecomer(joiners_t *joiners, const char *host_name, link_t *link)
{
    char *name = xstrndup(host_name, MAX_NAME_LENGTH);
    bool is_taken = false;
    for (uint32_t daemon = 1; daemon <= joiners->last_number; daemon++)
        is_taken |=
            !joiners->is_lost[daemon] && same_text(fleet_name(joiners->fleet, daemon), name);
    give_name(joiners, ++joiners->last_number, name, is_taken);
    free(name);
    joiners->numbered(joiners->context, joiners->last_number, link);
}

static void number_all(joiners_t *joiners)
{
    uint32_t daemon = 1;
    for (joiner_t *joiner = joiners->joiners; joiner; joiner = joiner->next, daemon++) {
        bool repeated = joiner != joiners->joiners && same_text(joiner->name, joiner->prev->name);
        give_name(joiners, daemon, joiner->name, repeated);
    }
    joiners->last_number = joiners->count;
    timer_cancel(joiners->reminder);
    daemon = 1;
    joiner_t *joiner, *next;
    DL_FOREACH_SAFE (joiners->joiners, joiner, next) {
        joiners->numbered(joiners->context, daemon++, joiner->link);
        joiner->link = NULL;
        leave(joiner);
    }
}

void joiners_add(joiners_t *joiners, const char *host_name, link_t *link)
{
    static const link_handlers_t handlers = {.message = on_message, .closed = on_closed};
    if (joiners->last_number > 0) {
        number_latecomer(joiners, host_name, link);
        return;
    }
    joiner_t *joiner = NEW(joiner_t);
    *joiner =
        (joiner_t){.joiners = joiners, .name = xstrndup(host_name, MAX_NAME_LENGTH), .link = link};
    insert_by_name(joiners, joiner);
    link_listen(link, MAX_STRANGER_BYTES, &handlers, joiner);
    log_verbose("the daemon on %s has joined", host_name);
    if (++joiners->count == fleet_launch_size(joiners->fleet) - 1)
        number_all(joiners);
}

bool joiners_start_short(joiners_t *joiners)
{
    if (joiners->count == 0)
        return false;
    joiners->fleet->vacancies = joiners->fleet->size - 1 - joiners->count;
    number_all(joiners);
    return true;
}

void joiners_note_loss(joiners_t *joiners, uint32_t daemon)
{
    joiners->is_lost[daemon] = true;
}

char *joiners_describe(const joiners_t *joiners)
{
    strv_t names = {0};
    for (const joiner_t *joiner = joiners->joiners; joiner; joiner = joiner->next)
        strv_add(&names, joiner->name);
    char *hosts = hostlist_compress(&names);
    char *text = xasprintf("%u of %u daemons%s%s%s joined", joiners->count,
                           fleet_launch_size(joiners->fleet) - 1, *hosts ? " (" : "", hosts,
                           *hosts ? ")" : "");
    free(hosts);
    strv_clear(&names);
    return text;
}

static void on_reminder(void *context)
{
    char *state = joiners_describe(context);
    log_notice("%s so far; still waiting", state);
    free(state);
}

joiners_t *joiners_create(loop_t *loop, fleet_t *fleet, numbered_fn *numbered, void *context)
{
    joiners_t *joiners = NEW(joiners_t);
    *joiners = (joiners_t){.fleet = fleet,
                           .is_lost = NEW_ARRAY(bool, fleet->size),
                           .reminder = watch_timer(loop, on_reminder, joiners),
                           .numbered = numbered,
                           .context = context};
    if (fleet->params.errmgr_warn_after > 0)
        timer_set(joiners->reminder, fleet->params.errmgr_warn_after);
    return joiners;
}

void joiners_destroy(joiners_t *joiners)
{
    if (!joiners)
        return;
    joiner_t *joiner, *next;
    DL_FOREACH_SAFE (joiners->joiners, joiner, next)
        leave(joiner);
    watch_destroy(joiners->reminder);
    free(joiners->is_lost);
    free(joiners);
}
