#include "orte/features/record/accounts.h"

#include "opal/util/containers.h"
#include "orte/features/record/record.h"
#include "orte/head/report/spread.h"

#include <stdio.h>

/* Spawned jobs may be many. */
enum { MOST_JOBS_SUMMARIZED = 3 };

typedef struct {
    uint32_t job;
    account_t *by_rank;
    bool *is_known;
    UT_hash_handle hh;
} open_job_t;

struct accounts {
    open_job_t *open;
    json_t **closed; /* each job's ranks, by its number */
    size_t closed_count;
    strv_t summary;
};

static open_job_t *find_or_add(accounts_t *accounts, const running_job_t *job)
{
    const job_t *description = job->description;
    open_job_t *open;
    HASH_FIND(hh, accounts->open, &description->id, sizeof description->id, open);
    if (!open) {
        open = NEW(open_job_t);
        *open = (open_job_t){.job = description->id,
                             .by_rank = NEW_ARRAY(account_t, description->map.size),
                             .is_known = NEW_ARRAY(bool, description->map.size)};
        HASH_ADD(hh, accounts->open, job, sizeof open->job, open);
    }
    return open;
}

static void open_job_destroy(open_job_t *open)
{
    free(open->by_rank);
    free(open->is_known);
    free(open);
}

void accounts_take(accounts_t *accounts, const running_job_t *job, const message_t *report)
{
    open_job_t *open = find_or_add(accounts, job);
    const host_accounts_t *reported = report->payload;
    for (size_t i = 0; i < reported->count; i++) {
        const account_t *account = &reported->items[i];
        if (account->rank < job->description->map.size) {
            open->by_rank[account->rank] = *account;
            open->is_known[account->rank] = true;
        }
    }
}

static json_t *text_or_null(const char *text)
{
    return json_from_text(*text ? text : NULL);
}

/* `account` is NULL for a rank that never started, or whose host was lost. */
static json_t *rank_as_json(const running_job_t *job, uint32_t rank, const account_t *account)
{
    const map_t *map = &job->description->map;
    failure_t end = failure_of_process(FAILURE_EXIT, account ? account->wait_status : 0);
    return json_pack(
        "{si si so so so so so so so}", "job", job->number, "rank", rank, "host",
        json_from_text(job_host_name(job, rank)), "cpus", text_or_null(map_cpus(map, rank)), "gpus",
        text_or_null(map_gpus(map, rank)), "status",
        account ? json_integer(end.signal ? STATUS_SIGNAL_BASE + end.signal : end.status)
                : json_null(),
        "signal", end.signal ? json_integer(end.signal) : json_null(), "cpu_seconds",
        account ? json_real(account->cpu_seconds) : json_null(), "max_rss_kb",
        account ? json_integer((json_int_t) account->max_rss_kb) : json_null());
}

static void summarize(accounts_t *accounts, const running_job_t *job, const open_job_t *open,
                      quantity_t quantity)
{
    sample_t *samples = NULL;
    size_t count = 0;
    for (uint32_t rank = 0; rank < job->description->map.size; rank++) {
        const account_t *account = &open->by_rank[rank];
        if (open->is_known[rank])
            *APPEND(samples, count) =
                (sample_t){quantity == QUANTITY_KILOBYTES ? (double) account->max_rss_kb
                                                          : account->cpu_seconds,
                           rank};
    }
    char *spread = count > 0 ? spread_describe(job, quantity, samples, count) : NULL,
         which[32] = "";
    if (job->number > 1)
        snprintf(which, sizeof which, " in spawned job %u", job->number);
    if (spread)
        strv_addf(&accounts->summary, "%s%s: %s",
                  quantity == QUANTITY_KILOBYTES ? "peak memory" : "CPU time", which, spread);
    free(spread);
    free(samples);
}

void accounts_close_job(accounts_t *accounts, const running_job_t *job)
{
    open_job_t *open = find_or_add(accounts, job);
    while (accounts->closed_count < job->number)
        *APPEND(accounts->closed, accounts->closed_count) = json_array();
    for (uint32_t rank = 0;
         record_is_wanted(job->owner->submission) && rank < job->description->map.size; rank++)
        json_array_append_new(
            accounts->closed[job->number - 1],
            rank_as_json(job, rank, open->is_known[rank] ? &open->by_rank[rank] : NULL));
    if (job->number <= MOST_JOBS_SUMMARIZED) {
        summarize(accounts, job, open, QUANTITY_CPU_SECONDS);
        summarize(accounts, job, open, QUANTITY_KILOBYTES);
    }
    HASH_DEL(accounts->open, open);
    open_job_destroy(open);
}

json_t *accounts_ranks(const accounts_t *accounts)
{
    json_t *ranks = json_array();
    for (size_t i = 0; i < accounts->closed_count; i++)
        json_array_extend(ranks, accounts->closed[i]);
    return ranks;
}

const strv_t *accounts_summary(const accounts_t *accounts)
{
    return &accounts->summary;
}

accounts_t *accounts_create(void)
{
    return NEW(accounts_t);
}

void accounts_destroy(accounts_t *accounts)
{
    HASH_DESTROY(accounts->open, open_job_destroy);
    for (size_t i = 0; i < accounts->closed_count; i++)
        json_decref(accounts->closed[i]);
    free(accounts->closed);
    strv_clear(&accounts->summary);
    free(accounts);
}
