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
    uint32_t *others;
    size_t other_count;
    double deadline;
    watch_t *reviewer; /* set while some are held back */
};

static void tell_and_free(const bad_hosts_t *bad, char *line)
{
    bad->handlers->tell(bad->context, line);
    free(line);
}

static void tell_of_untried(const bad_hosts_t *bad)
{
    const fleet_t *fleet = bad->head->fleet;
    bool *is_cut_off = NEW_ARRAY(bool, fleet->size);
    uint32_t *daemons = NULL;
    size_t count = 0;
    for (uint32_t daemon = 1; daemon < fleet->size; daemon++) {
        uint32_t parent = tree_parent(tree_of(fleet), daemon);
        if ((is_cut_off[daemon] =
                 is_cut_off[parent] || inventory_is_leaving(bad->head->inventory, parent)))
            *APPEND(daemons, count) = daemon;
    }
    char *hosts = count ? fleet_describe(fleet, daemons, count) : NULL;
    if (hosts)
        tell_and_free(bad, xasprintf("%s %s not tried, as a bad host was to start %s", hosts,
                                     count == 1 ? "was" : "were", count == 1 ? "it" : "them"));
    free(hosts);
    free(daemons);
    free(is_cut_off);
}

static void settle(bad_hosts_t *bad)
{
    const fleet_t *fleet = bad->head->fleet;
    timer_cancel(bad->reviewer);
    for (size_t i = 1; i < bad->shown_count; i++)
        tell_and_free(bad, failure_describe(&bad->shown[i], fleet, 1));
    if (bad->other_count > 0) {
        char *hosts = fleet_describe(fleet, bad->others, bad->other_count);
        tell_and_free(bad, xasprintf("no daemon could be started on %s either", hosts));
        free(hosts);
    }
    tell_of_untried(bad);
    bad->handlers->settled(bad->context, bad->shown);
}

static void review(void *context)
{
    bad_hosts_t *bad = context;
    char *coming = inventory_describe_coming(bad->head->inventory);
    if (coming && loop_now(bad->head->loop) < bad->deadline)
        timer_set(bad->reviewer, REVIEW_SECONDS);
    else
        settle(bad);
    free(coming);
}

bad_hosts_t *bad_hosts_create(const head_parts_t *head, const bad_hosts_handlers_t *handlers,
                              void *context)
{
    bad_hosts_t *bad = NEW(bad_hosts_t);
    *bad = (bad_hosts_t){head, handlers, context, .reviewer = watch_timer(head->loop, review, bad)};
    return bad;
}

void bad_hosts_destroy(bad_hosts_t *bad)
{
    for (size_t i = 0; i < bad->shown_count; i++)
        failure_clear(&bad->shown[i]);
    watch_destroy(bad->reviewer);
    free(bad->others);
    free(bad);
}

void bad_hosts_add(bad_hosts_t *bad, const failure_t *failure)
{
    if (inventory_is_leaving(bad->head->inventory, failure->host))
        return;
    inventory_note_leaving(bad->head->inventory, failure->host);
    if (bad->shown_count == 0) {
        bad->deadline = loop_now(bad->head->loop) + PATIENCE_SECONDS;
        timer_set(bad->reviewer, 0);
    }
    if (bad->shown_count < REASONS_SHOWN)
        bad->shown[bad->shown_count++] = failure_copy(failure);
    else
        *APPEND(bad->others, bad->other_count) = failure->host;
}

void bad_hosts_hurry(bad_hosts_t *bad)
{
    if (timer_is_set(bad->reviewer))
        settle(bad);
}
