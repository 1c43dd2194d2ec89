/* The daemons signal and kill the ranks; this file sends them the ending, and checks progress at
 * each tick. Output is dropped and hosts are written off only when the teardown is hurried, so an
 * ordinary failure loses no output. A host is named as slow only after the ranks' grace time and
 * SLACK_SECONDS, and only while no output is being written, because a slow reader also delays a
 * host's MSG_DONE. */
#include "orte/head/session/teardown.h"

#define TICK_SECONDS 0.5
/* Beyond what the ranks are allowed, before a host that has not confirmed is named. */
#define SLACK_SECONDS 2.0

/* The scheduler's SIGKILL may take the head along with the ranks, so the user is warned this long
 * before the kill. Some of that has gone already, while a busy scheduler was asked for its state.
 */
#define NOTICE_SECONDS 5.0

struct teardown {
    const head_parts_t *head;
    job_set_t *job_set;
    root_cause_t *root_cause;
    watch_t *ticker;
    ending_t ending;
    double began;
    bool is_hurried, has_named_hosts, has_warned_of_kill;
    bool was_writing; /* at the last tick */
};

static idset_t list_busy_hosts(const running_job_t *job)
{
    const roster_t *roster = &job->description->roster;
    idset_t busy = {0};
    for (size_t i = 0; i < roster->host_count; i++)
        if (job_is_busy_on(job, roster->hosts[i]))
            idset_add(&busy, roster->hosts[i]);
    return busy;
}

static void warn_of_kill(teardown_t *teardown)
{
    const head_parts_t *head = teardown->head;
    const scheduler_t *scheduler = platform_scheduler(head->platform);
    FOR_EACH_RUNNING (job, head->jobs, job_set_owner(teardown->job_set))
        connection_tell(
            job->owner->connection,
            "the ranks on %s have not ended, and %s is about to kill them; its %s allows them %g s",
            fleet_phrase(head->fleet, list_busy_hosts(job)).text, scheduler->title,
            scheduler->grace_setting, teardown->ending.scheduler_grace);
    teardown->has_warned_of_kill = true;
}

static void name_slow_hosts(const teardown_t *teardown, running_job_t *job)
{
    connection_tell(job->owner->connection, "%s has not confirmed that its ranks have ended%s",
                    fleet_phrase(teardown->head->fleet, list_busy_hosts(job)).text,
                    teardown->is_hurried ? "" : "; still waiting");
    idset_t slow = list_busy_hosts(job); /* writing off the last host frees the job */
    for (size_t i = 0; teardown->is_hurried && i < slow.count; i++)
        job_set_write_off_host(teardown->job_set, job, slow.items[i]);
    idset_clear(&slow);
}

static void name_all_slow_hosts(teardown_t *teardown)
{
    const owner_t *owner = job_set_owner(teardown->job_set);
    for (running_job_t *job = jobs_next(teardown->head->jobs, owner, NULL), *next; job;
         job = next) {
        next = jobs_next(teardown->head->jobs, owner, job);
        name_slow_hosts(teardown, job);
    }
    teardown->has_named_hosts = true;
}

static void on_tick(void *context)
{
    teardown_t *teardown = context;
    streams_t *streams = job_set_streams(teardown->job_set);
    double allowed = job_set_grace(teardown->job_set) + SLACK_SECONDS;
    double waited = loop_now(teardown->head->loop) - teardown->began,
           grace = teardown->ending.scheduler_grace;
    bool is_late = waited > allowed;
    bool is_writing = streams_are_writing(streams), has_moved = streams_have_moved(streams);
    streams_show_held(streams);
    root_cause_announce(teardown->root_cause);
    if (teardown->ending.manner == END_BY_SCHEDULER && !teardown->has_warned_of_kill &&
        waited > MAX(grace - NOTICE_SECONDS, grace / 2))
        warn_of_kill(teardown);
    bool is_stuck = teardown->was_writing && !has_moved;
    teardown->was_writing = is_writing;
    if (teardown->is_hurried && is_writing && (is_late || is_stuck))
        streams_discard(streams);
    else if (is_late && !is_writing && !has_moved &&
             (teardown->is_hurried || !teardown->has_named_hosts))
        name_all_slow_hosts(teardown);
    timer_set(teardown->ticker, TICK_SECONDS);
}

teardown_t *teardown_create(const head_parts_t *head, job_set_t *job_set, root_cause_t *root_cause)
{
    teardown_t *teardown = NEW(teardown_t);
    *teardown = (teardown_t){.head = head,
                             .job_set = job_set,
                             .root_cause = root_cause,
                             .ticker = watch_timer(head->loop, on_tick, teardown)};
    return teardown;
}

void teardown_destroy(teardown_t *teardown)
{
    watch_destroy(teardown->ticker);
    free(teardown);
}

void teardown_begin(teardown_t *teardown, ending_t ending)
{
    teardown->ending = ending;
    teardown->began = loop_now(teardown->head->loop);
    job_set_close(teardown->job_set);
    job_set_end(teardown->job_set, ending);
    timer_set(teardown->ticker, TICK_SECONDS);
}

void teardown_cancel(teardown_t *teardown)
{
    timer_cancel(teardown->ticker);
    teardown->has_named_hosts = false;
}

void teardown_hurry(teardown_t *teardown)
{
    teardown->is_hurried = true;
}

bool teardown_is_hurried(const teardown_t *teardown)
{
    return teardown->is_hurried;
}
