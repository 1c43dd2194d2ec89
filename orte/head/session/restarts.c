/* Each rank returns to its host, where its local checkpoint is, unless that host is lost or sick. A
 * host is sick when errmgr_host_failures attempts have failed on it.
 *
 * The table `plans` lists the ways to place an attempt, best first. The queue judges each in turn,
 * as it has the hosts surveyed and knows of other jobs. So a spare that is lost at any moment only
 * leads to the next plan. Under --join, the list starts again whenever a daemon joins. */
#include "orte/head/session/restarts.h"

#include "opal/util/hostlist.h"
#include "opal/util/text.h"

#include <math.h>

#define FIRST_PAUSE_SECONDS 0.5
/* Two sick hosts in a row may be bad luck. If the ranks fail on a third, the fault is theirs. */
enum { MOST_REPLACEMENTS_IN_A_ROW = 2 };

typedef struct {
    bool replaces_sick_host;
    bool only_to_spares;
    bool uses_replaced_hosts; /* which are better than no restart */
    bool forgets_homes;
} plan_t;

static const plan_t plans[] = {
    {.replaces_sick_host = true, .only_to_spares = true},
    {.only_to_spares = true},
    {.only_to_spares = false},
    {.uses_replaced_hosts = true},
    {.forgets_homes = true},
};

typedef struct {
    uint32_t failures;
    uint32_t first_attempt; /* that had ranks there, from 1; or 0 */
    bool is_unfit;          /* the program could not start there */
    bool was_replaced;
    idset_t predecessors; /* the sick hosts that its ranks have come from */
} history_t;

struct restarts {
    const head_parts_t *head;
    const owner_t *owner;
    job_spec_t spec;      /* of the first attempt, with its counts fixed */
    idset_t homes;        /* by rank: its daemon in the last attempt */
    history_t *histories; /* by daemon */
    uint32_t sick_host;   /* that this restart is to replace, or DAEMON_UNKNOWN */
    uint32_t attempts;    /* that have been placed */
    double next_pause;
    const plan_t *plan; /* the one in the queue */
    double waits_until; /* for a daemon to join; 0 until the wait begins */
};

static const job_params_t *params_of(const restarts_t *restarts)
{
    return &restarts->owner->submission->options.params;
}

static int by_name(const void *a, const void *b)
{
    return strverscmp(*(char *const *) a, *(char *const *) b);
}

/* In the order of their names, since latecomers are numbered as they come. Takes the set. */
static phrase_t describe_hosts(const restarts_t *restarts, idset_t daemons)
{
    strv_t names = {0};
    idset_sort(&daemons);
    for (size_t i = 0; i < daemons.count; i++)
        strv_add(&names, fleet_name(restarts->head->fleet, daemons.items[i]));
    if (names.count > 1)
        qsort(names.items, names.count, sizeof *names.items, by_name);
    phrase_t phrase = phrase_take(hostlist_compress(&names));
    strv_clear(&names);
    idset_clear(&daemons);
    return phrase;
}

/* Which host is sick */

static bool is_home(const restarts_t *restarts, uint32_t daemon)
{
    for (size_t rank = 0; rank < restarts->homes.count; rank++)
        if (restarts->homes.items[rank] == daemon)
            return true;
    return false;
}

static bool counts_against_host(const restarts_t *restarts, const failure_t *failure)
{
    subject_t subject = failure_subject(failure);
    return ((subject == SUBJECT_RANK && failure->rank != RANK_ALL) ||
            subject == SUBJECT_JOB_ON_HOST) &&
           is_home(restarts, failure->host) &&
           !inventory_is_lost(restarts->head->inventory, failure->host);
}

static void note_failure_after_move(restarts_t *restarts, uint32_t daemon)
{
    const idset_t *predecessors = &restarts->histories[daemon].predecessors;
    bool is_last_move = predecessors->count >= MOST_REPLACEMENTS_IN_A_ROW;
    connection_tell(
        restarts->owner->connection,
        "the ranks that failed on %s have failed on %s too, so the fault %s",
        describe_hosts(restarts, idset_of(predecessors->items, predecessors->count)).text,
        fleet_name(restarts->head->fleet, daemon),
        is_last_move ? "follows them, and they stay there" : "may be the program's");
    for (size_t i = 0; is_last_move && i < predecessors->count; i++) {
        restarts->histories[predecessors->items[i]].was_replaced = false;
        restarts->histories[predecessors->items[i]].failures = 0;
    }
}

bool restarts_blames_spare(const restarts_t *restarts, const failure_t *failure)
{
    return failure->kind == FAILURE_NOT_STARTED && is_home(restarts, failure->host) &&
           restarts->attempts > 1 &&
           restarts->histories[failure->host].first_attempt == restarts->attempts;
}

/* The last restart cannot wait for more evidence, so one failure is then enough. */
static uint32_t find_sick_host(restarts_t *restarts, const failure_t *failure)
{
    uint32_t limit = params_of(restarts)->errmgr_host_failures;
    if (limit == 0 || !counts_against_host(restarts, failure))
        return DAEMON_UNKNOWN;
    history_t *history = &restarts->histories[failure->host];
    if (++history->failures == 1 && history->predecessors.count > 0)
        note_failure_after_move(restarts, failure->host);
    bool is_last_restart = restarts->owner->restart_count == restarts->owner->submission->restarts;
    return (history->failures >= limit || is_last_restart) &&
                   history->predecessors.count < MOST_REPLACEMENTS_IN_A_ROW
               ? failure->host
               : DAEMON_UNKNOWN;
}

/* When the next attempt starts */

static double choose_pause(restarts_t *restarts, double seconds_run)
{
    double longest = params_of(restarts)->errmgr_restart_backoff;
    if (seconds_run >= longest)
        return restarts->next_pause = 0;
    double pause = restarts->next_pause;
    restarts->next_pause = MIN(MAX(2 * pause, FIRST_PAUSE_SECONDS), longest);
    if (pause > 0)
        connection_tell(restarts->owner->connection,
                        "pausing for %g s first, as attempts keep failing quickly "
                        "(errmgr_restart_backoff)",
                        pause);
    return pause;
}

/* Where it runs */

/* A new daemon with a lost host's name may have that host's disk, so it gets that host's ranks. */
static idset_t list_homes(const restarts_t *restarts)
{
    idset_t homes = idset_of(restarts->homes.items, restarts->homes.count);
    for (size_t rank = 0; rank < homes.count; rank++)
        homes.items[rank] = inventory_successor(restarts->head->inventory, homes.items[rank]);
    return homes;
}

static idset_t list_avoided(const restarts_t *restarts)
{
    const plan_t *plan = restarts->plan;
    idset_t avoided = {0};
    for (uint32_t daemon = 0; daemon < restarts->head->fleet->size; daemon++)
        if (restarts->histories[daemon].is_unfit ||
            (restarts->histories[daemon].was_replaced && !plan->uses_replaced_hosts) ||
            (daemon == restarts->sick_host && plan->replaces_sick_host))
            idset_add(&avoided, daemon);
    return avoided;
}

static queued_job_t follow(restarts_t *restarts, const plan_t *plan)
{
    restarts->plan = plan;
    queued_job_t queued = {.owner = restarts->owner,
                           .spec = job_spec_copy(&restarts->spec),
                           .does_without_lost_hosts = true};
    if (!plan->forgets_homes)
        queued.spec.restart = (restart_t){.homes = list_homes(restarts),
                                          .avoided = list_avoided(restarts),
                                          .only_to_spares = plan->only_to_spares};
    return queued;
}

static queued_job_t follow_best_plan(restarts_t *restarts)
{
    return follow(restarts, restarts->sick_host == DAEMON_UNKNOWN ? plans + 1 : plans);
}

queued_job_t restarts_plan(restarts_t *restarts, const failure_t *failure, double seconds)
{
    bool is_unfit = restarts_blames_spare(restarts, failure);
    if (is_unfit)
        restarts->histories[failure->host].is_unfit = true;
    restarts->sick_host = is_unfit ? DAEMON_UNKNOWN : find_sick_host(restarts, failure);
    restarts->waits_until = 0;
    inventory_enlist_latecomers(restarts->head->inventory);
    queued_job_t queued = follow_best_plan(restarts);
    queued.delay = choose_pause(restarts, seconds);
    return queued;
}

static void begin_wait(restarts_t *restarts, double now)
{
    double seconds = restarts->head->fleet->params.plm_launch_timeout;
    idset_t homes = list_homes(restarts), lost = {0};
    for (size_t rank = 0; rank < homes.count; rank++)
        if (inventory_is_lost(restarts->head->inventory, homes.items[rank]))
            idset_add(&lost, homes.items[rank]);
    idset_clear(&homes);
    if (lost.count == 0)
        return;
    restarts->waits_until = seconds > 0 ? now + seconds : INFINITY;
    connection_tell(restarts->owner->connection,
                    "waiting %s (plm_launch_timeout) for a daemon to join in place of %s",
                    seconds > 0 ? phrase_of("up to %g s", seconds).text : "without a limit",
                    describe_hosts(restarts, lost).text);
}

/* The last plan is held in the queue, and comes back refused when a daemon joins or time is up. */
static bool wait_for_daemon(restarts_t *restarts, queued_job_t *queued)
{
    double now = loop_now(restarts->head->loop);
    if (restarts->waits_until == 0)
        begin_wait(restarts, now);
    if (now < restarts->waits_until) {
        *queued = follow(restarts, restarts->plan);
        queued->delay = restarts->waits_until - now;
        queued->awaits_host = true;
    } else if (restarts->waits_until > 0) {
        connection_tell(restarts->owner->connection, "too few daemons have joined within %g s",
                        restarts->head->fleet->params.plm_launch_timeout);
    }
    return now < restarts->waits_until;
}

bool restarts_plan_otherwise(restarts_t *restarts, queued_job_t *queued)
{
    if (inventory_enlist_latecomers(restarts->head->inventory))
        *queued = follow_best_plan(restarts);
    else if (restarts->plan + 1 < plans + COUNT_OF(plans))
        *queued = follow(restarts, restarts->plan + 1);
    else
        return restarts->head->fleet->vacancies > 0 && wait_for_daemon(restarts, queued);
    return true;
}

/* What has moved */

typedef struct {
    idset_t ranks, from, to;
} move_t;

/* The ranks that have left the sick host, or else those that have left other hosts. */
static move_t find_move(const restarts_t *restarts, const map_t *map, bool from_sick_host)
{
    move_t move = {0};
    for (uint32_t rank = 0; rank < map->size; rank++) {
        uint32_t home = restarts->homes.items[rank];
        if (home != map->host[rank] && from_sick_host == (home == restarts->sick_host)) {
            idset_add(&move.ranks, rank);
            idset_add(&move.from, home);
            idset_add(&move.to, map->host[rank]);
        }
    }
    idset_sort(&move.to);
    return move;
}

/* Takes the move. */
static void tell_of_move(const restarts_t *restarts, move_t move, const char *reason)
{
    phrase_t from = describe_hosts(restarts, move.from), to = describe_hosts(restarts, move.to),
             ranks = phrase_take(ids_compress(move.ranks.items, move.ranks.count));
    if (move.ranks.count > 0)
        connection_tell(restarts->owner->connection, "replacing %s with %s%s for rank%s %s%s",
                        from.text, same_text(from.text, to.text) ? "the new " : "", to.text,
                        plural(move.ranks.count), ranks.text, reason);
    idset_clear(&move.ranks);
}

static void note_fate_of_sick_host(restarts_t *restarts, const map_t *map)
{
    history_t *sick = &restarts->histories[restarts->sick_host];
    move_t move = find_move(restarts, map, true);
    phrase_t count = sick->failures == 1 ? phrase_of("an attempt has failed")
                                         : phrase_of("%u attempts have failed", sick->failures);
    sick->was_replaced = move.ranks.count > 0;
    for (size_t i = 0; i < move.to.count; i++) {
        history_t *spare = &restarts->histories[move.to.items[i]];
        idset_clear(&spare->predecessors);
        spare->predecessors = idset_of(sick->predecessors.items, sick->predecessors.count);
        idset_add(&spare->predecessors, restarts->sick_host);
    }
    if (!sick->was_replaced && sick->failures == params_of(restarts)->errmgr_host_failures &&
        restarts->head->plan->pool.hosts.count > 1)
        connection_tell(restarts->owner->connection, "%s on %s, but no spare host can replace it",
                        count.text, fleet_name(restarts->head->fleet, restarts->sick_host));
    tell_of_move(restarts, move, phrase_of(", as %s there", count.text).text);
}

void restarts_note_placement(restarts_t *restarts, const job_spec_t *spec, const map_t *map)
{
    if (!restarts->plan) {
        restarts->spec = job_spec_copy(spec);
        job_spec_fix_counts(&restarts->spec, map);
    } else if (restarts->plan->forgets_homes) {
        connection_tell(restarts->owner->connection,
                        "the job fits only if it is placed afresh, so any rank may change host");
    } else {
        if (restarts->sick_host != DAEMON_UNKNOWN)
            note_fate_of_sick_host(restarts, map);
        tell_of_move(restarts, find_move(restarts, map, false), "");
    }
    idset_clear(&restarts->homes);
    restarts->homes = idset_of(map->host, map->size);
    restarts->attempts++;
    for (uint32_t rank = 0; rank < map->size; rank++) {
        history_t *history = &restarts->histories[map->host[rank]];
        history->was_replaced = false;
        if (history->first_attempt == 0)
            history->first_attempt = restarts->attempts;
    }
}

restarts_t *restarts_create(const head_parts_t *head, const owner_t *owner)
{
    restarts_t *restarts = NEW(restarts_t);
    *restarts = (restarts_t){.head = head,
                             .owner = owner,
                             .histories = NEW_ARRAY(history_t, head->fleet->size),
                             .sick_host = DAEMON_UNKNOWN};
    return restarts;
}

void restarts_destroy(restarts_t *restarts)
{
    if (!restarts)
        return;
    for (uint32_t daemon = 0; daemon < restarts->head->fleet->size; daemon++)
        idset_clear(&restarts->histories[daemon].predecessors);
    free(restarts->histories);
    idset_clear(&restarts->homes);
    job_spec_clear(&restarts->spec);
    free(restarts);
}
