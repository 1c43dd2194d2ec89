#include "orte/mca/plm/base/lobby.h"

#include "opal/mca/params.h"
#include "opal/util/bounds.h"
#include "opal/util/hostlist.h"
#include "opal/util/log.h"
#include "opal/util/loop.h"
#include "opal/util/text.h"

typedef struct guest {
    lobby_t *lobby;
    char *name;
    link_t *link;
    struct guest *prev, *next;
} guest_t;

struct lobby {
    fleet_t *fleet;
    guest_t *guests; /* in order of name */
    uint32_t count;
    watch_t *reminder;
    seated_fn *seated;
    void *context;
};

static void leave(guest_t *guest)
{
    DL_DELETE(guest->lobby->guests, guest);
    guest->lobby->count--;
    link_destroy(guest->link);
    free(guest->name);
    free(guest);
}

static void on_message(void *context, message_t *message)
{
    leave(context); /* it has nothing to say before it is welcomed */
}

static void on_closed(void *context, const char *why)
{
    log_notice("the daemon on %s left before the others had joined; waiting for another",
               ((guest_t *) context)->name);
    leave(context);
}

static int by_name(const guest_t *a, const guest_t *b)
{
    return strverscmp(a->name, b->name);
}

static void seat_all(lobby_t *lobby)
{
    uint32_t daemon = 1;
    for (guest_t *guest = lobby->guests; guest; guest = guest->next, daemon++) {
        bool repeated = guest != lobby->guests && same_text(guest->name, guest->prev->name);
        lobby->fleet->hosts[daemon].name =
            repeated ? xasprintf("%s+%u", guest->name, daemon) : xstrdup(guest->name);
    }
    timer_cancel(lobby->reminder);
    daemon = 1;
    guest_t *guest, *next;
    DL_FOREACH_SAFE (lobby->guests, guest, next) {
        lobby->seated(lobby->context, daemon++, guest->link);
        guest->link = NULL;
        leave(guest);
    }
}

void lobby_enter(lobby_t *lobby, const char *host_name, link_t *link)
{
    static const link_handlers_t handlers = {on_message, on_closed};
    guest_t *guest = NEW(guest_t);
    *guest = (guest_t){.lobby = lobby, .name = xstrndup(host_name, MAX_NAME_LENGTH), .link = link};
    DL_INSERT_INORDER(lobby->guests, guest, by_name);
    link_listen(link, MAX_STRANGER_BYTES, &handlers, guest);
    log_verbose("the daemon on %s has joined", host_name);
    if (++lobby->count == lobby->fleet->tree.size - 1)
        seat_all(lobby);
}

char *lobby_describe(const lobby_t *lobby)
{
    strv_t names = {0};
    for (const guest_t *guest = lobby->guests; guest; guest = guest->next)
        strv_add(&names, guest->name);
    char *hosts = hostlist_compress(&names);
    char *text =
        xasprintf("%u of %u daemons%s%s%s joined", lobby->count, lobby->fleet->tree.size - 1,
                  *hosts ? " (" : "", hosts, *hosts ? ")" : "");
    free(hosts);
    strv_clear(&names);
    return text;
}

static void on_reminder(void *context)
{
    char *state = lobby_describe(context);
    log_notice("%s so far; still waiting", state);
    free(state);
}

lobby_t *lobby_create(fleet_t *fleet, seated_fn *seated, void *context)
{
    lobby_t *lobby = NEW(lobby_t);
    *lobby = (lobby_t){.fleet = fleet,
                       .reminder = watch_timer(on_reminder, lobby),
                       .seated = seated,
                       .context = context};
    if (param_seconds("errmgr_warn_after") > 0)
        timer_set(lobby->reminder, param_seconds("errmgr_warn_after"));
    return lobby;
}

void lobby_destroy(lobby_t *lobby)
{
    if (!lobby)
        return;
    guest_t *guest, *next;
    DL_FOREACH_SAFE (lobby->guests, guest, next)
        leave(guest);
    watch_destroy(lobby->reminder);
    free(lobby);
}
