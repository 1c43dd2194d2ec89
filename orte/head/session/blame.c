/* A rank has failed at the time of its error report, or if it made none, of its exit. Ranks that
 * report a closed connection come after all others. Healthy ranks also write of errors, and log
 * exceptions that they handle, so a report counts only if it is close in time to a failure. */
#include "orte/head/session/blame.h"

#include <math.h>

#include "opal/util/text.h"

/* How long a report may come before the failure that it explains. */
#define RECENT_SECONDS 2.0
/* The same, where there is further evidence. */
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

static int by_blame(const void *a, const void *b)
{
    const failed_rank_t *left = a, *right = b;
    if (left->lost_peer != right->lost_peer)
        return left->lost_peer ? 1 : -1;
    return left->time < right->time ? -1 : left->time > right->time ? 1 : by_rank(a, b);
}

static failed_rank_t date_by_report(failed_rank_t rank, rank_notes_t notes)
{
    rank.time = MIN(rank.time, notes.began);
    rank.lost_peer |= notes.error == SAYS_PEER_GONE;
    return rank;
}

/* The ranks that have failed before we could tell them to end. */
static failed_ranks_t list_certain(const failed_ranks_t *exits, const stderr_notes_t *notes)
{
    failed_ranks_t certain = {0};
    for (size_t i = 0; i < exits->count; i++) {
        failed_rank_t rank = exits->items[i];
        rank_notes_t own = stderr_notes_find(notes, proc_of(&rank.failure));
        double allowed = own.error > SAYS_ERROR ? CLEAN_UP_SECONDS : RECENT_SECONDS;
        bool has_reported = own.error != SAYS_NOTHING && rank.time - own.ended <= allowed;
        rank.lost_peer = rank.failure.signal == SIGPIPE;
        if (!rank.is_late)
            failed_ranks_add(&certain, has_reported ? date_by_report(rank, own) : rank);
    }
    qsort(certain.items, certain.count, sizeof *certain.items, by_blame);
    return certain;
}

/* What the other ranks' reports are judged against. */
typedef struct {
    failed_rank_t first; /* of the certain */
    double ending;       /* a report that began later may be an effect of our own SIGTERM */
    int status; /* of the exit that has ended the job */
    failed_ranks_t exits; /* by rank; borrows the details */
} evidence_t;

static bool has_failed_too(const evidence_t *evidence, rank_notes_t notes, bool has_exited)
{
    bool is_recent =
        notes.began <= evidence->ending && evidence->first.time - notes.ended <= RECENT_SECONDS;
    return is_recent && (notes.error > SAYS_ERROR || has_exited || evidence->first.lost_peer);
}

/* `latest` becomes the last rank with an exception that is too old to count by itself. */
static void add_reporters(failed_ranks_t *order, const evidence_t *evidence, const job_notes_t *job,
                          failed_rank_t *latest)
{
    for (uint32_t rank = 0; rank < job->size; rank++) {
        rank_notes_t notes = job->ranks[rank];
        failed_rank_t reporter = {.failure = {.kind = FAILURE_ERROR,
                                              .job = job->id,
                                              .rank = rank,
                                              .host = notes.host,
                                              .status = evidence->status},
                                  .job_number = job->number,
                                  .time = notes.began};
        const failed_rank_t *exit = bsearch(&reporter, evidence->exits.items, evidence->exits.count,
                                            sizeof reporter, by_rank);
        if (notes.error == SAYS_NOTHING || (exit && !exit->is_late))
            continue;
        reporter = date_by_report(exit ? *exit : reporter, notes);
        if (has_failed_too(evidence, notes, exit != NULL))
            failed_ranks_add(order, reporter);
        else if (notes.error == SAYS_EXCEPTION && notes.began <= evidence->ending &&
                 notes.began > latest->time)
            *latest = reporter;
    }
}

failed_ranks_t blame_order(const failed_ranks_t *exits, const stderr_notes_t *notes)
{
    failed_ranks_t order = list_certain(exits, notes);
    evidence_t evidence = {
        .first = order.items[0],
        .ending = exits->items[0].time,
 .status = failure_exit_status(&exits->items[0].failure),
        .exits = {.items = xmemdup(exits->items, exits->count * sizeof *exits->items),
                  .count = exits->count}};
    qsort(evidence.exits.items, exits->count, sizeof *exits->items, by_rank);
    failed_rank_t latest = {.time = -INFINITY};
    for (const job_notes_t *job = notes->jobs; job; job = job->next)
        add_reporters(&order, &evidence, job, &latest);
    free(evidence.exits.items);
    qsort(order.items, order.count, sizeof *order.items, by_blame);
    /* If every rank has only lost a peer, the cause must have been slow to clean up. */
    if (order.items[0].lost_peer && order.items[0].time - latest.time <= CLEAN_UP_SECONDS) {
        failed_ranks_add(&order, latest);
        qsort(order.items, order.count, sizeof *order.items, by_blame);
    }
    return order;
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
    phrase_t text = phrase_of("next, %s", failure_describe(&next->failure, fleet, next->job_number).text);
    if (others.count > 1)
        text = phrase_of("%s; then %s failed too", text.text,
                         describe_ranks(others.items + 1, others.count - 1, fleet).text);
    free(others.items);
    return text;
}
