#include "orte/head/fleet/bad_hosts.h"

#include "opal/util/text.h"

#define PATIENCE_SECONDS 2.0
#define REVIEW_SECONDS 0.02
enum { REASONS_SHOWN = 8 };

struct bad_hosts {
    const head_parts_t *head;
    const bad_hosts_handlers_t *handlers;
    void *context;
    failure_t shown[REASONS_SHOWN];
    size_t shown_count;
    idset_t others;
    double deadline;
    watch_t *reviewer; /* set while some are held back */
};

/* The hosts that a bad host was to start, rising. */
static idset_t list_untried(const bad_hosts_t *bad)
{
    const fleet_t *fleet = bad->head->fleet;
    bool *is_cut_off = NEW_ARRAY(bool, fleet->size);
    idset_t untried = {0};
    for (uint32_t daemon = 1; daemon < fleet->size; daemon++) {
        uint32_t parent = tree_parent(tree_of(fleet), daemon);
        if ((is_cut_off[daemon] =
                 is_cut_off[parent] || inventory_why_bad(bad->head->inventory, parent)))
            idset_add(&untried, daemon);
    }
    free(is_cut_off);
    return untried;
}

static void tell_of_untried(const bad_hosts_t *bad)
{
    idset_t untried = list_untried(bad);
    bool is_one = untried.count == 1;
    if (untried.count > 0)
        bad->handlers->tell(bad->context,
                            phrase_of("%s %s not tried, as a bad host was to start %s",
                                      fleet_phrase(bad->head->fleet, untried).text,
                                      is_one ? "was" : "were", is_one ? "it" : "them")
                                .text);
}

/* Children go before their parents, so that no daemon adopts one that never was. */
static void leave_out(const bad_hosts_t *bad)
{
    const head_parts_t *head = bad->head;
    idset_t untried = list_untried(bad);
    for (size_t i = 0; i < untried.count; i++)
        inventory_note_bad(head->inventory, untried.items[i],
                           "it was not tried, as a bad host was to start it");
    idset_clear(&untried);
    for (uint32_t daemon = head->fleet->size - 1; daemon > DAEMON_HEAD; daemon--)
        if (inventory_why_bad(head->inventory, daemon))
            overlay_expel(head->overlay, daemon);
    bad->handlers->left_out(bad->context);
}

static void settle(bad_hosts_t *bad)
{
    const fleet_t *fleet = bad->head->fleet;
    timer_cancel(bad->reviewer);
    for (size_t i = 1; i < bad->shown_count; i++)
        bad->handlers->tell(bad->context, failure_describe(&bad->shown[i], fleet, 1).text);
    if (bad->others.count > 0)
        bad->handlers->tell(bad->context,
                            phrase_of("no daemon could be started on %s either",
                                      fleet_phrase(fleet, idset_take(&bad->others)).text)
                                .text);
    tell_of_untried(bad);
    bad->handlers->settled(bad->context, bad->shown);
}

static void review(void *context)
{
    bad_hosts_t *bad = context;
    bool goes_on = bad->head->plan->does_without_bad_hosts;
    if (*inventory_describe_coming(bad->head->inventory).text &&
        (goes_on || loop_now(bad->head->loop) < bad->deadline))
        timer_set(bad->reviewer, REVIEW_SECONDS);
    else if (goes_on)
        leave_out(bad);
    else
        settle(bad);
}

bad_hosts_t *bad_hosts_create(const head_parts_t *head, const bad_hosts_handlers_t *handlers,
                              void *context)
{
    bad_hosts_t *bad = NEW(bad_hosts_t);
    *bad = (bad_hosts_t){.head = head,
                         .handlers = handlers,
                         .context = context,
                         .reviewer = watch_timer(head->loop, review, bad)};
    return bad;
}

void bad_hosts_destroy(bad_hosts_t *bad)
{
    for (size_t i = 0; i < bad->shown_count; i++)
        failure_clear(&bad->shown[i]);
    watch_destroy(bad->reviewer);
    idset_clear(&bad->others);
    free(bad);
}

void bad_hosts_add(bad_hosts_t *bad, const failure_t *failure)
{
    if (inventory_is_leaving(bad->head->inventory, failure->host))
        return;
    inventory_note_bad(bad->head->inventory, failure->host, failure->detail);
    if (bad->shown_count == 0) {
        bad->deadline = loop_now(bad->head->loop) + PATIENCE_SECONDS;
        timer_set(bad->reviewer, 0);
    }
    if (bad->shown_count < REASONS_SHOWN)
        bad->shown[bad->shown_count++] = failure_copy(failure);
    else
        idset_add(&bad->others, failure->host);
}

void bad_hosts_hurry(bad_hosts_t *bad)
{
    if (timer_is_set(bad->reviewer))
        settle(bad);
}

static failure_t failure_of(const head_parts_t *head, uint32_t daemon)
{
    return (failure_t){.kind = FAILURE_NO_DAEMON,
                       .host = daemon,
                       .detail = inventory_why_bad(head->inventory, daemon)};
}

static bool lacks_joiners(const head_parts_t *head)
{
    return fleet_launch_size(head->fleet) <= head->plan->joiners;
}

bool bad_hosts_find_first(const head_parts_t *head, failure_t *failure)
{
    if (lacks_joiners(head)) {
        *failure =
            (failure_t){.kind = FAILURE_LAUNCH,
                        .status = STATUS_RUNTIME,
                        .detail = "the job does not fit without the daemons that have not joined"};
        return true;
    }
    for (uint32_t daemon = 1; daemon < head->fleet->size; daemon++) {
        if (inventory_why_bad(head->inventory, daemon)) {
            *failure = failure_of(head, daemon);
            return true;
        }
    }
    return false;
}

void bad_hosts_tell(const head_parts_t *head, connection_t *connection, bool goes_on)
{
    if (goes_on && lacks_joiners(head))
        connection_tell(connection,
                        "the job goes on without the others, which may still join as spares");
    idset_t all = {0};
    for (uint32_t daemon = 1; daemon < head->fleet->size; daemon++)
        if (inventory_why_bad(head->inventory, daemon))
            idset_add(&all, daemon);
    for (size_t i = goes_on ? 0 : 1; i < MIN(all.count, REASONS_SHOWN); i++) {
        failure_t failure = failure_of(head, all.items[i]);
        connection_tell(connection, "%s", failure_describe(&failure, head->fleet, 1).text);
    }
    if (all.count > 0)
        connection_tell(connection, "the job %s without %s", goes_on ? "goes on" : "does not fit",
                        fleet_phrase(head->fleet, all).text);
}
