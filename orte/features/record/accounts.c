#include "orte/features/record/accounts.h"

#include "opal/util/containers.h"
#include "opal/util/text.h"
#include "orte/features/record/record.h"
#include "orte/head/report/spread.h"

#include <inttypes.h>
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
    listed_job_t *closed; /* by number, from 1 */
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

/* "" gives null. The caller frees the result. */
static char *quote(const char *text)
{
    return json_encode(json_from_text(*text ? text : NULL));
}

/* `account` is NULL for a rank that never started, or whose host was lost. */
static void print_account(FILE *out, const account_t *account)
{
    if (!account) {
        fputs("\"status\": null, \"signal\": null, \"cpu_seconds\": null, \"max_rss_kb\": null",
              out);
        return;
    }
    failure_t end = failure_of_process(FAILURE_EXIT, account->wait_status);
    if (end.signal)
        fprintf(out, "\"status\": %d, \"signal\": %d", STATUS_SIGNAL_BASE + end.signal, end.signal);
    else
        fprintf(out, "\"status\": %d, \"signal\": null", end.status);
    char *seconds = json_encode(json_real(account->cpu_seconds));
    fprintf(out, ", \"cpu_seconds\": %s, \"max_rss_kb\": %" PRIu64, seconds, account->max_rss_kb);
    free(seconds);
}

/* The ranks are printed at once, because Jansson's objects take many times the memory of text. */
static listed_job_t list_job(const running_job_t *job, const open_job_t *open)
{
    const map_t *map = &job->description->map;
    const roster_t *roster = &job->description->roster;
    listed_job_t listed = {0};
    for (size_t i = 0; i < roster->host_count; i++)
        strv_add(&listed.hosts, job_host_name(job, *roster_ranks(roster, roster->hosts[i])));
    strv_t texts = {.items = NEW_ARRAY(char *, map->texts.count + 1), .count = map->texts.count};
    for (size_t i = 0; i < texts.count; i++)
        texts.items[i] = quote(map->texts.items[i]);
    draft_t draft;
    FILE *out = draft_open(&draft);
    for (uint32_t rank = 0; rank < map->size; rank++) {
        char *host = quote(job_host_name(job, rank));
        fprintf(out, "%s{\"job\": %u, \"rank\": %u, \"host\": %s, \"cpus\": %s, \"gpus\": %s, ",
                rank ? ", " : "", job->number, rank, host, texts.items[map->cpus[rank]],
                texts.items[map->gpus[rank]]);
        print_account(out, open->is_known[rank] ? &open->by_rank[rank] : NULL);
        fputc('}', out);
        free(host);
    }
    strv_clear(&texts);
    listed.ranks = draft_close(&draft);
    return listed;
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
        *APPEND(accounts->closed, accounts->closed_count) = (listed_job_t){0};
    if (record_is_wanted(job->owner->submission))
        accounts->closed[job->number - 1] = list_job(job, open);
    if (job->number <= MOST_JOBS_SUMMARIZED) {
        summarize(accounts, job, open, QUANTITY_CPU_SECONDS);
        summarize(accounts, job, open, QUANTITY_KILOBYTES);
    }
    HASH_DEL(accounts->open, open);
    open_job_destroy(open);
}

listed_jobs_t accounts_jobs(const accounts_t *accounts)
{
    return (listed_jobs_t){accounts->closed, accounts->closed_count};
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
    for (size_t i = 0; i < accounts->closed_count; i++) {
        strv_clear(&accounts->closed[i].hosts);
        free(accounts->closed[i].ranks);
    }
    free(accounts->closed);
    strv_clear(&accounts->summary);
    free(accounts);
}
