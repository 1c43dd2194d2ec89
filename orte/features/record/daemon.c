/* Tells the head how this host's ranks have ended, and what they have used. */
#include <sys/time.h>

#include "orte/daemon/local_job.h"
#include "orte/features/record/record.h"
#include "orte/hooks/hooks.h"

static void *create(local_job_t *job)
{
    return features_find(&local_job_description(job)->features, &record_feature) ? job : NULL;
}

static account_t account_of(const rank_report_t *rank, const struct rusage *usage)
{
    struct timeval cpu;
    timeradd(&usage->ru_utime, &usage->ru_stime, &cpu);
    return (account_t){.rank = rank->proc.rank,
                       .wait_status = rank->wait_status,
                       .cpu_seconds = (double) cpu.tv_sec + (double) cpu.tv_usec / 1e6,
                       .max_rss_kb = (uint64_t) usage->ru_maxrss};
}

static void done(void *local_job)
{
    const job_t *job = local_job_description(local_job);
    overlay_t *overlay = local_job_needs(local_job)->overlay;
    uint32_t self = overlay_self(overlay);
    host_accounts_t accounts = {0};
    for (uint32_t i = 0; i < roster_count(&job->roster, self); i++) {
        rank_report_t rank =
            local_job_describe_rank(local_job, roster_ranks(&job->roster, self)[i]);
        if (rank.state == RANK_ENDED)
            *APPEND(accounts.items, accounts.count) =
                account_of(&rank, tasks_usage(local_job_tasks(local_job), i));
    }
    overlay_tell_head(overlay,
                      &(message_t){.type = MSG_ACCOUNTS, .job = job->id, .payload = &accounts});
    free(accounts.items);
}

DAEMON_HOOKS(record, .job = {.create = create, .done = done})
