/* Finds ranks that wait for a rank or a job that has ended. Time alone fails no job: a job is
 * failed only when a roll call shows ranks that still wait or are still in MPI, or when a spawned
 * job ends without joining. A slow start-up gets only a notice. The periodic roll calls run only
 * while a job is suspect, which means that one of its ranks has joined and one has left; the pause
 * between them doubles up to LONGEST_PAUSE_SECONDS. Every MPI job is suspect while it ends, and a
 * roll call costs the head time and memory for each rank. So a tally comes first, and if all ranks
 * have joined and none is in a fence, the roll call is left out. */
#include "orte/head/session/watchdog.h"

#include "opal/util/text.h"
#include "orte/head/report/roll.h"
#include "orte/proto/tally.h"

#define FIRST_CALL_SECONDS 0.1
#define LONGEST_PAUSE_SECONDS 5.0
/* The ranks of a host that answers later count as not joined, which only leads to a roll call. */
#define TALLY_SECONDS 0.5
/* The last messages of a job that has ended may still be on their way. */
#define OUTLIVED_SECONDS 5.0
/* MPI_Finalize is collective, so all ranks leave it at about the same time. */
#define FINALIZE_SECONDS 3.0

typedef struct watched {
    const running_job_t *job;
    const char *pmix_host, *pmi1_host; /* where a rank first joined by each protocol, or NULL */
    double awaited_since;              /* when somebody began to wait for its ranks to join, or 0 */
    bool someone_left, has_reminded;
    unsigned rolls_with_leaver; /* roll calls in a row at which a rank had left without joining */
    watchdog_t *watchdog;
    failure_t unchecked_exit; /* the first exit that may have come before MPI_Finalize */
    watch_t *exit_check;      /* NULL until there is such an exit */
    struct watched *prev, *next;
} watched_t;

struct watchdog {
    const head_parts_t *head;
    const owner_t *owner;
    watched_t *jobs;
    watch_t *timer, *reminder;
    enum { IDLE, PAUSING, CALLING } state;
    double pause, last_job_ended;
};

static bool someone_joined(const watched_t *watched)
{
    return watched->pmix_host || watched->pmi1_host;
}

static bool is_suspect(const watched_t *watched)
{
    return someone_joined(watched) && watched->someone_left &&
           job_stage(watched->job) != JOB_REFUSED;
}

static void blame(const watchdog_t *watchdog, const rank_report_t *rank, const char *circumstance)
{
    failure_t failure = failure_of_process(FAILURE_LEFT_EARLY, rank->wait_status);
    failure.job = rank->proc.job;
    failure.rank = rank->proc.rank;
    failure.host =
        jobs_find(watchdog->head->jobs, failure.job)->description->map.host[failure.rank];
    failure.detail = circumstance;
    owner_fail(watchdog->owner, &failure);
}

/* Without a fence as evidence, two roll calls in a row must agree: a joined rank that needs nobody
 * would have ended by the second. */
static void look_for_early_exit(const watchdog_t *watchdog, watched_t *watched,
                                const findings_t *findings)
{
    const rank_report_t *leaver = NULL;
    for (uint32_t rank = 0; !leaver && rank < findings->size; rank++)
        if (findings->ranks[rank].state == RANK_ENDED && !findings->ranks[rank].has_joined)
            leaver = &findings->ranks[rank];
    size_t waiting = findings_count(findings, RANK_JOINED);
    watched->rolls_with_leaver = leaver && waiting > 0 ? watched->rolls_with_leaver + 1 : 0;
    if (!leaver || waiting == 0 || (findings->wait_count == 0 && watched->rolls_with_leaver < 2))
        return;
    char circumstance[96];
    snprintf(circumstance, sizeof circumstance, "before joining the job; %zu rank%s waiting for it",
             waiting, waiting == 1 ? " was" : "s were");
    blame(watchdog, leaver, circumstance);
}

static void look_for_leaver(const watchdog_t *watchdog, uint32_t job, const roll_t *roll,
                            const wait_t *wait)
{
    char text[160];
    if (wait->outlived &&
        loop_now(watchdog->head->loop) - watchdog->last_job_ended > OUTLIVED_SECONDS) {
        snprintf(text, sizeof text, "ranks are waiting in a %s for a job that has ended",
                 wait->purpose);
        owner_fail(watchdog->owner,
                   &(failure_t){.kind = FAILURE_STUCK, .job = job, .detail = text});
    }
    snprintf(text, sizeof text, "while others were waiting for it in a %s", wait->purpose);
    for (size_t i = 0; i < wait->missing_count && !watchdog->owner->is_ending; i++) {
        rank_report_t rank = roll_find_rank(roll, wait->missing[i]);
        if (rank.state == RANK_ENDED)
            blame(watchdog, &rank, text);
    }
}

static void examine(const watchdog_t *watchdog, watched_t *watched, const roll_t *roll)
{
    const job_t *description = watched->job->description;
    findings_t findings = roll_examine(roll, watched->job);
    if (!description->options.params.errmgr_allow_exit_without_sync)
        look_for_early_exit(watchdog, watched, &findings);
    for (size_t i = 0; i < findings.wait_count && !watchdog->owner->is_ending; i++)
        look_for_leaver(watchdog, description->id, roll, &findings.waits[i]);
    findings_clear(&findings);
}

static void pause_for(watchdog_t *watchdog, double seconds)
{
    watchdog->state = PAUSING;
    timer_set(watchdog->timer, watchdog->pause = MIN(seconds, LONGEST_PAUSE_SECONDS));
}

static void end_round(watchdog_t *watchdog)
{
    bool has_suspect = false;
    for (const watched_t *watched = watchdog->jobs; watched; watched = watched->next)
        has_suspect |= is_suspect(watched);
    watchdog->state = IDLE;
    if (has_suspect && !watchdog->owner->is_ending)
        pause_for(watchdog, 2 * watchdog->pause);
}

static void on_watch_roll(void *context, void *answer)
{
    watchdog_t *watchdog = context;
    roll_t roll = roll_read(watchdog->head->fleet, watchdog->head->jobs, answer);
    for (watched_t *watched = watchdog->jobs; watched && !watchdog->owner->is_ending;
         watched = watched->next) {
        if (is_suspect(watched))
            examine(watchdog, watched, &roll);
        if (watched->rolls_with_leaver > 0)
            watchdog->pause = FIRST_CALL_SECONDS;
    }
    end_round(watchdog);
}

static void take_tally(watchdog_t *watchdog, answer_fn *answered)
{
    reducer_ask(watchdog->head->reducer, &tally_question, NULL, TALLY_SECONDS, answered, watchdog);
}

static bool have_all_joined(const watchdog_t *watchdog, const tally_t *tally)
{
    for (const watched_t *watched = watchdog->jobs; watched; watched = watched->next) {
        const job_t *description = watched->job->description;
        if (tally_joined(tally, description->id) < description->map.size)
            return false;
    }
    return true;
}

static void on_watch_tally(void *context, void *answer)
{
    watchdog_t *watchdog = context;
    const tally_t *tally = answer;
    if (tally->has_open_fence || !have_all_joined(watchdog, tally))
        roll_call(watchdog->head->reducer, false, on_watch_roll, watchdog);
    else
        end_round(watchdog);
}

static void on_timer(void *context)
{
    watchdog_t *watchdog = context;
    watchdog->state = CALLING;
    if (!watchdog->owner->is_ending)
        take_tally(watchdog, on_watch_tally);
}

/* Later fences may wait for hours with good reason, so only ranks that have not joined are named.
 */
static void remind(const watchdog_t *watchdog, watched_t *watched, const roll_t *roll)
{
    double warn_after = watchdog->owner->submission->options.params.errmgr_warn_after;
    findings_t findings = roll_examine(roll, watched->job);
    rank_state_t state = findings_count(&findings, RANK_STARTED) > 0 ? RANK_STARTED : RANK_UNKNOWN;
    size_t waiting = findings_count(&findings, RANK_JOINED) +
                     (watched->job->number > 1 && job_stage(watched->job) != JOB_REFUSED);
    if (waiting > 0 && findings_count(&findings, state) > 0 &&
        loop_now(watchdog->head->loop) - watched->awaited_since >= warn_after) {
        connection_tell(watchdog->owner->connection,
                        "after %g s, %zu rank%s still waiting for %s%s", warn_after, waiting,
                        waiting == 1 ? " is" : "s are",
                        job_describe_ranks(watched->job, findings_list(&findings, state)).text,
                        state == RANK_STARTED ? " to join the job" : ", where no daemon answers");
        watched->has_reminded = true;
    }
    findings_clear(&findings);
}

static void on_reminder_roll(void *context, void *answer)
{
    const watchdog_t *watchdog = context;
    roll_t roll = roll_read(watchdog->head->fleet, watchdog->head->jobs, answer);
    for (watched_t *watched = watchdog->jobs; watched && !watchdog->owner->is_ending;
         watched = watched->next)
        if (!watched->has_reminded)
            remind(watchdog, watched, &roll);
}

static void on_reminder_tally(void *context, void *tally)
{
    watchdog_t *watchdog = context;
    if (!have_all_joined(watchdog, tally))
        roll_call(watchdog->head->reducer, false, on_reminder_roll, watchdog);
}

static void on_reminder(void *watchdog)
{
    take_tally(watchdog, on_reminder_tally);
}

watchdog_t *watchdog_create(const head_parts_t *head, const owner_t *owner)
{
    watchdog_t *watchdog = NEW(watchdog_t);
    *watchdog = (watchdog_t){.head = head,
                             .owner = owner,
                             .timer = watch_timer(head->loop, on_timer, watchdog),
                             .reminder = watch_timer(head->loop, on_reminder, watchdog)};
    return watchdog;
}

static void watched_destroy(watched_t *watched)
{
    reducer_cancel(watched->watchdog->head->reducer, watched);
    watch_destroy(watched->exit_check);
    free(watched);
}

void watchdog_destroy(watchdog_t *watchdog)
{
    watched_t *watched, *next;
    DL_FOREACH_SAFE (watchdog->jobs, watched, next)
        watched_destroy(watched);
    reducer_cancel(watchdog->head->reducer, watchdog);
    watch_destroy(watchdog->timer);
    watch_destroy(watchdog->reminder);
    free(watchdog);
}

static watched_t *find_or_add(watchdog_t *watchdog, const running_job_t *job)
{
    watched_t *watched;
    DL_SEARCH_SCALAR(watchdog->jobs, watched, job, job);
    if (!watched) {
        watched = xmemdup(&(watched_t){.job = job, .watchdog = watchdog}, sizeof *watched);
        DL_APPEND(watchdog->jobs, watched);
    }
    return watched;
}

/* Ranks of two MPI libraries all join, and then wait in fences that never meet. */
static void note_joining(const watchdog_t *watchdog, watched_t *watched, uint32_t daemon,
                         bool by_pmix)
{
    const char **first_host = by_pmix ? &watched->pmix_host : &watched->pmi1_host;
    if (*first_host)
        return;
    *first_host = fleet_name(watchdog->head->fleet, daemon);
    if (watched->pmix_host && watched->pmi1_host)
        connection_tell(
            watchdog->owner->connection,
            "a rank on %s speaks PMIx, like Open MPI, and one on %s speaks PMI-1 or PMI-2, like "
            "MPICH, so they will never meet; build all of a job's programs with one MPI",
            watched->pmix_host, watched->pmi1_host);
}

void watchdog_note_progress(watchdog_t *watchdog, const running_job_t *job, uint32_t daemon,
                            progress_t progress)
{
    watched_t *watched = find_or_add(watchdog, job);
    if (progress == PROGRESS_JOINED_BY_PMIX || progress == PROGRESS_JOINED_BY_PMI1)
        note_joining(watchdog, watched, daemon, progress == PROGRESS_JOINED_BY_PMIX);
    watched->someone_left |= progress == PROGRESS_LEFT;
    double warn_after = watchdog->owner->submission->options.params.errmgr_warn_after;
    bool parent_waits = job->number > 1 && job_stage(job) == JOB_RUNNING;
    if ((someone_joined(watched) || parent_waits) && watched->awaited_since == 0) {
        watched->awaited_since = loop_now(watchdog->head->loop);
        if (warn_after > 0) /* the timer's clock is coarser than ours */
            timer_set(watchdog->reminder, warn_after + FIRST_CALL_SECONDS);
    }
    if (is_suspect(watched) &&
        (watchdog->state == IDLE || (watchdog->state == PAUSING && watchdog->pause > 1)))
        pause_for(watchdog, FIRST_CALL_SECONDS);
}

static void on_roll_after_exit(void *context, void *answer)
{
    watched_t *watched = context;
    const watchdog_t *watchdog = watched->watchdog;
    roll_t roll = roll_read(watchdog->head->fleet, watchdog->head->jobs, answer);
    findings_t findings = roll_examine(&roll, watched->job);
    bool is_needed = findings_count(&findings, RANK_JOINED) > 0;
    findings_clear(&findings);
    watched->unchecked_exit.kind = FAILURE_EXIT_IN_MPI;
    if (is_needed && !watchdog->owner->is_ending)
        owner_fail(watchdog->owner, &watched->unchecked_exit);
}

static void on_exit_check(void *context)
{
    watched_t *watched = context;
    roll_call(watched->watchdog->head->reducer, false, on_roll_after_exit, watched);
}

void watchdog_check_exit(watchdog_t *watchdog, const running_job_t *job, const failure_t *exit)
{
    watched_t *watched = find_or_add(watchdog, job);
    if (watched->exit_check)
        return;
    watched->unchecked_exit = *exit;
    watched->unchecked_exit.detail = NULL;
    watched->exit_check = watch_timer(watchdog->head->loop, on_exit_check, watched);
    timer_set(watched->exit_check, FINALIZE_SECONDS);
}

/* A parent waits in MPI_Comm_spawn until its children have called MPI_Init. */
static void blame_child(const watchdog_t *watchdog, const running_job_t *job)
{
    const job_t *description = job->description;
    phrase_t why =
        phrase_of("%s (%s) exited before joining the job; rank %u, which spawned it, was waiting",
                  job_describe_ranks(job, idset_of(&(uint32_t){0}, 1)).text,
                  description->programs[0].argv.items[0], description->parent.rank);
    owner_fail(watchdog->owner,
               &(failure_t){.kind = FAILURE_STUCK, .job = description->id, .detail = why.text});
}

void watchdog_note_end(watchdog_t *watchdog, const running_job_t *job)
{
    watched_t *watched = find_or_add(watchdog, job);
    bool was_awaited = !someone_joined(watched) && job_stage(job) != JOB_REFUSED &&
                       !job->description->options.params.errmgr_allow_exit_without_sync;
    DL_DELETE(watchdog->jobs, watched);
    watched_destroy(watched);
    watchdog->last_job_ended = loop_now(watchdog->head->loop);
    const running_job_t *parent = jobs_find(watchdog->head->jobs, job->description->parent.job);
    if (parent && was_awaited && !watchdog->owner->is_ending)
        blame_child(watchdog, job);
    if (parent)
        watchdog_note_progress(watchdog, parent, DAEMON_HEAD, PROGRESS_LEFT);
}
