/* Reports the pids of this host's ranks, and holds the ranks for a debugger that waits. */
#include "orte/daemon/local_job.h"
#include "orte/features/mpir/mpir.h"
#include "orte/hooks/hooks.h"

/* A job that is over sooner has no table of processes, and pays for none. */
#define REPORT_AFTER_SECONDS 0.1

typedef struct {
    local_job_t *job;
    bool holds_ranks;
    watch_t *timer;
} reporter_t;

static void report(void *context)
{
    const reporter_t *reporter = context;
    const job_t *job = local_job_description(reporter->job);
    overlay_t *overlay = local_job_needs(reporter->job)->overlay;
    uint32_t self = overlay_self(overlay);
    host_pids_t pids = {0};
    for (uint32_t i = 0; i < roster_count(&job->roster, self); i++)
        *APPEND(pids.items, pids.count) =
            local_job_describe_rank(reporter->job, roster_ranks(&job->roster, self)[i]).pid;
    overlay_tell_head(overlay, &(message_t){.type = MSG_PIDS, .job = job->id, .payload = &pids});
    free(pids.items);
}

static void *create(local_job_t *job)
{
    const job_t *description = local_job_description(job);
    if (description->parent.job)
        return NULL;
    reporter_t *reporter = NEW(reporter_t);
    *reporter = (reporter_t){
        .job = job,
        .holds_ranks = features_find(&description->features, &mpir_feature) != NULL,
        .timer = watch_timer(overlay_loop(local_job_needs(job)->overlay), report, reporter)};
    return reporter;
}

static void destroy(void *reporter)
{
    watch_destroy(((reporter_t *) reporter)->timer);
    free(reporter);
}

static void rank_started(void *state, uint32_t index)
{
    const reporter_t *reporter = state;
    if (reporter->holds_ranks)
        tasks_signal(local_job_tasks(reporter->job), index, SIGSTOP);
}

static void all_started(void *state)
{
    const reporter_t *reporter = state;
    timer_set(reporter->timer, reporter->holds_ranks ? 0 : REPORT_AFTER_SECONDS);
}

static void done(void *reporter)
{
    timer_cancel(((reporter_t *) reporter)->timer);
}

DAEMON_HOOKS(mpir, .job = {.create = create,
                           .destroy = destroy,
                           .rank_started = rank_started,
                           .all_started = all_started,
                           .done = done})
