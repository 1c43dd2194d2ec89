/* Warns of ranks that run as singletons, that is, as jobs of size 1, because a wrapper has cleared
 * their environment. They never contact us, and they succeed, so nothing else would tell the user.
 *
 * There are two kinds of evidence. While a host's first rank has not joined, its processes are
 * looked at now and then: that finds any wrapper, and a program inside an image. And when the ranks
 * have ended, their command may show what happened: that finds a program that was too quick.
 * Neither is proof, so the job goes on, and keeps its status. */
#include "opal/sys/blocking.h"
#include "orte/daemon/local_job.h"
#include "orte/hooks/hooks.h"
#include "orte/libraries/cleared_environment.h"
#include "orte/odls/descendants.h"

/* The pause doubles, so a job without MPI pays for a dozen looks in all. */
#define FIRST_PAUSE_SECONDS 0.1
#define LONGEST_PAUSE_SECONDS 300.0

typedef struct {
    local_job_t *job;
    watch_t *timer;
    double pause;
    call_t *call;
    bool has_warned;
} lookout_t;

typedef struct {
    pid_t rank;
    bool is_cut_off;
} look_t;

static rank_report_t describe_rank(const local_job_t *job, uint32_t index)
{
    uint32_t self = overlay_self(local_job_needs(job)->overlay);
    return local_job_describe_rank(job,
                                   roster_ranks(&local_job_description(job)->roster, self)[index]);
}

/* `clearing` is NULL if the command does not show it. */
static void warn(lookout_t *lookout, const char *clearing)
{
    char *text = xasprintf(
        "an MPI program has not joined the job, and runs alone as a job of size 1, because %s "
        "clears its environment; %s pass on PMI_*, PMIX_*, OMPI_* and MPIR_*",
        clearing ? clearing : "a wrapper or a container",
        clearing ? "leave that option out, or" : "have it");
    local_job_warn(lookout->job, text);
    lookout->has_warned = true;
    free(text);
}

static void look_at_processes(void *data)
{
    look_t *look = data;
    size_t count;
    pid_t *pids = descendants_list(look->rank, &count);
    for (size_t i = 0; i < count && !look->is_cut_off; i++)
        look->is_cut_off = process_is_cut_off(pids[i]);
    free(pids);
}

static void on_looked(void *context, void *look)
{
    lookout_t *lookout = context;
    lookout->call = NULL;
    if (describe_rank(lookout->job, 0).has_joined)
        return;
    if (((const look_t *) look)->is_cut_off)
        warn(lookout, tasks_clearing(local_job_tasks(lookout->job), 0));
    else if ((lookout->pause *= 2) < LONGEST_PAUSE_SECONDS)
        timer_set(lookout->timer, lookout->pause);
}

static void on_timer(void *context)
{
    static const call_type_t type = {.work = look_at_processes, .done = on_looked, .release = free};
    lookout_t *lookout = context;
    rank_report_t rank = describe_rank(lookout->job, 0);
    if (rank.pid && !rank.has_joined)
        lookout->call =
            call_start(overlay_loop(local_job_needs(lookout->job)->overlay), &type,
                       xmemdup(&(look_t){.rank = (pid_t) rank.pid}, sizeof(look_t)), lookout);
}

static void all_started(void *state)
{
    const lookout_t *lookout = state;
    timer_set(lookout->timer, lookout->pause);
}

static void stop_looking(lookout_t *lookout)
{
    timer_cancel(lookout->timer);
    call_abandon(lookout->call);
    lookout->call = NULL;
}

/* A rank that has failed may never have got as far as its program. */
static void done(void *state)
{
    lookout_t *lookout = state;
    const local_job_t *job = lookout->job;
    uint32_t count = roster_count(&local_job_description(job)->roster,
                                  overlay_self(local_job_needs(job)->overlay));
    stop_looking(lookout);
    for (uint32_t i = 0; i < count && !lookout->has_warned; i++) {
        rank_report_t rank = describe_rank(job, i);
        const char *clearing = tasks_clearing(local_job_tasks(job), i);
        if (clearing && rank.state == RANK_ENDED && !rank.has_joined && rank.wait_status == 0)
            warn(lookout, clearing);
    }
}

static void *create(local_job_t *job)
{
    const job_t *description = local_job_description(job);
    if (description->map.size == 1 || description->options.params.errmgr_allow_exit_without_sync)
        return NULL;
    lookout_t *lookout = NEW(lookout_t);
    *lookout = (lookout_t){
        .job = job,
        .timer = watch_timer(overlay_loop(local_job_needs(job)->overlay), on_timer, lookout),
        .pause = FIRST_PAUSE_SECONDS};
    return lookout;
}

static void destroy(void *state)
{
    lookout_t *lookout = state;
    stop_looking(lookout);
    watch_destroy(lookout->timer);
    free(lookout);
}

DAEMON_HOOKS(singletons,
             .job = {
                 .create = create, .destroy = destroy, .all_started = all_started, .done = done})
