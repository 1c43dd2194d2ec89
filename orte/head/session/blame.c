/* A rank has failed at the time of its error report, or if it made none, of its exit. Ranks that
 * report a closed connection come after all others. Healthy ranks also log exceptions that they
 * handle, so a report counts only if it is close in time to a failure. */
#include "orte/head/session/blame.h"

#include <math.h>

#include "opal/util/text.h"

/* How long a report may come before the failure that it explains. */
#define RECENT_SECONDS 2.0
/* The same, if its rank then exits with a failure, or the others lose a peer. */
#define CLEAN_UP_SECONDS 30.0

void failed_ranks_add(failed_ranks_t *ranks, failed_rank_t rank)
{
    rank.failure = failure_copy(&rank.failure);
    *APPEND(ranks->items, ranks->count) = rank;
}

void failed_ranks_clear(failed_ranks_t *ranks)
{
    for (size_t i = 0; i < ranks->count; i++)
        failure_clear(&ranks->items[i].failure);
    free(ranks->items);
    *ranks = (failed_ranks_t){0};
}

static proc_t proc_of(const failure_t *failure)
{
    return (proc_t){.job = failure->job, .rank = failure->rank};
}

static int by_rank(const void *a, const void *b)
{
    proc_t left = proc_of(&((const failed_rank_t *) a)->failure),
           right = proc_of(&((const failed_rank_t *) b)->failure);
    return proc_compare(&left, &right);
}

static bool has_lost_peer(const failed_rank_t *rank)
{
    return rank->report == SAYS_PEER_GONE || rank->failure.signal == SIGPIPE;
}

static int by_blame(const void *a, const void *b)
{
    const failed_rank_t *left = a, *right = b;
    if (has_lost_peer(left) != has_lost_peer(right))
        return has_lost_peer(left) ? 1 : -1;
    return left->time < right->time ? -1 : left->time > right->time ? 1 : by_rank(a, b);
}

static void sort_by_blame(failed_ranks_t *ranks)
{
    if (ranks->count > 1)
        qsort(ranks->items, ranks->count, sizeof *ranks->items, by_blame);
}

static failed_rank_t date_by_report(failed_rank_t rank, rank_notes_t notes)
{
    rank.time = MIN(rank.time, notes.time);
    rank.report = notes.error;
    return rank;
}

/* The ranks that have failed before we could tell them to end. */
static failed_ranks_t list_certain(const failed_ranks_t *exits, const stderr_notes_t *notes)
{
    failed_ranks_t certain = {0};
    for (size_t i = 0; i < exits->count; i++) {
        failed_rank_t rank = exits->items[i];
        rank_notes_t own = stderr_notes_find(notes, proc_of(&rank.failure));
        bool has_reported = own.error != SAYS_NOTHING && rank.time - own.time <= CLEAN_UP_SECONDS;
        if (!rank.is_late)
            failed_ranks_add(&certain, has_reported ? date_by_report(rank, own) : rank);
    }
    sort_by_blame(&certain);
    return certain;
}

/* The search among the ranks that have reported an error, and that we have told to end. */
typedef struct {
    failed_ranks_t order;
    failed_ranks_t exits;  /* by rank; borrows the details */
    failed_rank_t trigger; /* the exit that has ended the job */
    failed_rank_t first;   /* of the certain */
    failed_rank_t suspect; /* the best of those whose report is too little by itself */
} search_t;

static double distance_from_first(const search_t *search, const failed_rank_t *rank)
{
    return fabs(search->first.time - rank->time);
}

/* A report that comes after the trigger may be a signal handler's answer to our SIGTERM. That is
 * unlikely only for an exception in a rank that has then died of the signal. */
static void weigh(search_t *search, failed_rank_t rank)
{
    bool is_before_end = rank.time <= search->trigger.time,
         is_recent = is_before_end && search->first.time - rank.time <= RECENT_SECONDS,
         may_be_cause =
             is_before_end ? !has_lost_peer(&rank) : rank.report == SAYS_EXCEPTION && !rank.is_late;
    double distance = distance_from_first(search, &rank);
    if (is_recent)
        failed_ranks_add(&search->order, rank);
    else if (may_be_cause && distance <= CLEAN_UP_SECONDS &&
             distance < distance_from_first(search, &search->suspect))
        search->suspect = rank;
}

static void search_job(search_t *search, const job_notes_t *job)
{
    for (uint32_t rank = 0; rank < job->size; rank++) {
        rank_notes_t notes = job->ranks[rank];
        failure_t error = {.kind = FAILURE_ERROR,
                           .job = job->id,
                           .rank = rank,
                           .host = notes.host,
                           .status = failure_exit_status(&search->trigger.failure)};
        failed_rank_t ended = {.failure = error, .job_number = job->number, .time = notes.time};
        const failed_rank_t *exit =
            bsearch(&ended, search->exits.items, search->exits.count, sizeof ended, by_rank);
        /* The status of a late exit may come from the rank's handler of our SIGTERM. */
        ended.is_late = exit && exit->is_late;
        if (notes.error != SAYS_NOTHING && (!exit || exit->is_late))
            weigh(search, date_by_report(ended, notes));
    }
}

failed_ranks_t blame_order(const failed_ranks_t *exits, const stderr_notes_t *notes)
{
    failed_ranks_t certain = list_certain(exits, notes);
    if (certain.count == 0)
        return certain;
    search_t search = {
        .order = certain,
        .first = certain.items[0],
        .exits = {.items = xmemdup(exits->items, exits->count * sizeof *exits->items),
                  .count = exits->count},
        .trigger = exits->items[0],
        .suspect.time = INFINITY};
    qsort(search.exits.items, exits->count, sizeof *exits->items, by_rank);
    for (const job_notes_t *job = notes->jobs; job; job = job->next)
        search_job(&search, job);
    free(search.exits.items);
    sort_by_blame(&search.order);
    /* If every rank so far has only lost a peer, the cause is still missing. */
    if (has_lost_peer(search.order.items) && search.suspect.time < INFINITY) {
        failed_ranks_add(&search.order, search.suspect);
        sort_by_blame(&search.order);
    }
    return search.order;
}

/* Takes the ranks of one job, sorted. */
static phrase_t describe_group(const failed_rank_t *group, size_t count, const fleet_t *fleet)
{
    idset_t ranks = {0}, hosts = {0};
    for (size_t i = 0; i < count; i++) {
        idset_add(&ranks, group[i].failure.rank);
        idset_add(&hosts, group[i].failure.host);
    }
    idset_sort(&ranks);
    phrase_t numbers = phrase_take(ids_compress(ranks.items, ranks.count)),
             job = group->job_number > 1 ? phrase_of(" of spawned job %u", group->job_number)
                                         : (phrase_t){""},
             all = phrase_of("rank%s %s%s on %s", plural(ranks.count), numbers.text, job.text,
                             fleet_phrase(fleet, hosts).text);
    idset_clear(&ranks);
    return all;
}

/* Sorts the ranks. */
static phrase_t describe_ranks(failed_rank_t *ranks, size_t count, const fleet_t *fleet)
{
    phrase_t all = {""};
    qsort(ranks, count, sizeof *ranks, by_rank);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && ranks[end].failure.job == ranks[first].failure.job)
            end++;
        all = phrase_of("%s%s%s", all.text, first ? " and " : "",
                        describe_group(ranks + first, end - first, fleet).text);
    }
    return all;
}

phrase_t blame_describe_others(const failed_ranks_t *order, const failure_t *cause,
                               const fleet_t *fleet)
{
    failed_ranks_t others = {0}; /* borrows the details */
    for (size_t i = 0; i < order->count; i++)
        if (by_rank(&order->items[i], &(failed_rank_t){.failure = *cause}) != 0)
            *APPEND(others.items, others.count) = order->items[i];
    if (others.count == 0)
        return (phrase_t){""};
    const failed_rank_t *next = others.items;
    phrase_t text =
        phrase_of("next, %s", failure_describe(&next->failure, fleet, next->job_number).text);
    if (others.count > 1)
        text = phrase_of("%s; then %s failed too", text.text,
                         describe_ranks(others.items + 1, others.count - 1, fleet).text);
    free(others.items);
    return text;
}
