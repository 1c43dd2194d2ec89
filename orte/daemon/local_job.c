/* The table `life` is the whole of a job's life on this host. A job can always end, for two
 * reasons. Nothing here waits for a file: the tasks prepare and start away from the loop, and can
 * be dropped at any point. And every ending state but the last has a deadline that leads towards
 * SIGKILL. MSG_DONE is sent once, from the only row that leads to DONE, and only after
 * local_job_review has found no rank, no stray and no unsent output. */
#include "orte/daemon/local_job.h"

#include "opal/util/machine.h"
#include "orte/daemon/unconfirmed_exits.h"
#include "orte/hooks/hooks.h"

/* For helpers such as `> >(gzip >log)` to finish, after the last rank has. */
#define LINGER_SECONDS 1.0
/* How often it looks whether ranks are still handling SIGTERM. */
#define HANDLER_CHECK_SECONDS 0.5
/* A start that has waited so long for one path counts as stuck. */
#define STUCK_SECONDS 1.0

enum {
    STARTING = 1 << 0,
    RUNNING = 1 << 1,
    LINGERING = 1 << 2,   /* the ranks have gone, and have left strays */
    TERMINATING = 1 << 3, /* we have sent SIGTERM */
    REVOKED = 1 << 4,     /* the scheduler has */
    KILLING = 1 << 5,
    DONE = 1 << 6,
    UNDISTURBED = STARTING | RUNNING | LINGERING,
    ENDING = TERMINATING | REVOKED | KILLING,
};

enum {
    TOLD_TO_TERMINATE = 1 << END_WITH_TERM,
    TOLD_OF_REVOCATION = 1 << END_BY_SCHEDULER,
    TOLD_TO_KILL = 1 << END_WITH_KILL,
    LAST_RANK_STARTED = 1 << 3,
    ONLY_STRAYS_LEFT = 1 << 4,
    TIME_UP = 1 << 5,
    NOTHING_LEFT = 1 << 6,
};

struct local_job {
    local_job_needs_t needs;
    job_t *description;
    local_facts_t facts;
    machine_t life;
    local_ranks_t *ranks;
    tasks_t *tasks; /* NULL once it is done */
    watch_t *starter, *reviewer, *deadline, *reminder, *sweep_waiter, *first_try;
    unconfirmed_exits_t *exits;
    dispatcher_t dispatcher;
    features_t features;
    double scheduler_grace;
    double handlers_have_until; /* 0 unless the ending is patient */
    sigset_t warnings;          /* that its ranks have been sent under a scheduler */
    bool reported[PROGRESS_KINDS];
    strv_t told; /* to its user */
    double launched_at;
    job_times_t times;
};

static void note_time(local_job_t *job, job_time_t which)
{
    job->times.at[which] = loop_now(overlay_loop(job->needs.overlay)) - job->launched_at;
}

static void report_progress(local_job_t *job, progress_t progress)
{
    if (!job->reported[progress])
        overlay_tell_head(
            job->needs.overlay,
            &(message_t){.type = MSG_PROGRESS, .job = job->description->id, .progress = progress});
    job->reported[progress] = true;
}

const char *local_job_stuck_path(const local_job_t *job)
{
    const char *path = job->tasks ? tasks_stuck_path(job->tasks, STUCK_SECONDS) : NULL;
    for (size_t i = 0; job->tasks && !path && i < job->features.count; i++) {
        const job_hooks_t *hooks = job->features.items[i].type;
        path = hooks->stuck_path ? hooks->stuck_path(job->features.items[i].data, STUCK_SECONDS)
                                 : NULL;
    }
    return path;
}

static void warn_if_stuck(local_job_t *job)
{
    const char *path = job->tasks ? tasks_stuck_path(job->tasks, STUCK_SECONDS) : NULL;
    if (!path)
        return;
    char *text =
        xasprintf("the ranks cannot start until %s answers; is its file system hung?", path);
    local_job_warn(job, text);
    free(text);
}

static void on_reminder(void *context)
{
    local_job_t *job = context;
    warn_if_stuck(job);
    timer_set(job->reminder, STUCK_SECONDS);
}

static void announce_start(void *context)
{
    local_job_t *job = context;
    timer_cancel(job->reminder);
    note_time(job, TIME_STARTED);
    if (job->description->parent.job)
        report_progress(job, PROGRESS_STARTED);
    tasks_note_all_started(job->tasks);
    RUN_HOOK(job->features, job_hooks_t, all_started);
    watch_trigger(job->reviewer);
}

/* A wrapper script dies of a warning that the program under it handles. */
static void linger(void *context)
{
    const local_job_t *job = context;
    bool may_be_saving = !sigisemptyset(&job->warnings) && local_ranks_any_was_killed(job->ranks);
    timer_set(job->deadline,
              MAX(may_be_saving ? job->description->options.params.errmgr_save_timeout : 0,
                  LINGER_SECONDS));
}

static void end_ranks(local_job_t *job, ending_t ending)
{
    timer_cancel(job->starter);
    timer_cancel(job->reminder);
    warn_if_stuck(job);
    RUN_HOOK(job->features, job_hooks_t, ending);
    local_ranks_end(job->ranks, job->tasks, ending, job->needs.signals,
                    sigismember(&job->warnings, SIGTERM));
    timer_set(job->deadline, ending_grace(ending, &job->description->options));
    watch_trigger(job->reviewer);
}

static void terminate(void *job)
{
    end_ranks(job, (ending_t){.manner = END_WITH_TERM});
}

/* The scheduler may not know of ranks whose daemon it did not start. */
static void await_scheduler(void *context)
{
    local_job_t *job = context;
    end_ranks(job, (ending_t){.manner = END_BY_SCHEDULER, .scheduler_grace = job->scheduler_grace});
    if (!overlay_fleet(job->needs.overlay)->daemons.are_tasks)
        signals_relay(job->needs.signals, job->description->id, job->launched_at, SIGTERM);
}

static void kill_all(void *job)
{
    end_ranks(job, (ending_t){.manner = END_WITH_KILL});
}

static void kill_stubborn(void *context)
{
    local_job_t *job = context;
    local_ranks_report_stubborn(job->ranks, job->tasks);
    kill_all(job);
}

static void release_tasks(local_job_t *job)
{
    if (job->tasks)
        tasks_destroy(job->tasks, local_ranks_any_is_unfinalized(job->ranks));
    job->tasks = NULL;
}

static void finish(void *context)
{
    local_job_t *job = context;
    timer_cancel(job->deadline);
    RUN_HOOK(job->features, job_hooks_t, done);
    release_tasks(job);
    note_time(job, TIME_ENDED);
    overlay_tell_head(
        job->needs.overlay,
        &(message_t){.type = MSG_DONE, .job = job->description->id, .times = job->times});
    watch_trigger(job->needs.done);
}

/* clang-format off */
static const transition_t life[] = {
    {STARTING,                            LAST_RANK_STARTED,  announce_start,  RUNNING},
    {RUNNING,                             ONLY_STRAYS_LEFT,   linger,          LINGERING},
    {LINGERING,                           TIME_UP,            terminate,       TERMINATING},
    {UNDISTURBED,                         TOLD_TO_TERMINATE,  terminate,       TERMINATING},
    {UNDISTURBED | TERMINATING,           TOLD_OF_REVOCATION, await_scheduler, REVOKED},
    {UNDISTURBED | TERMINATING | REVOKED, TOLD_TO_KILL,       kill_all,        KILLING},
    {TERMINATING | REVOKED,               TIME_UP,            kill_stubborn,   KILLING},
    {RUNNING | LINGERING | ENDING,        NOTHING_LEFT,       finish,          DONE},
    {0},
};
/* clang-format on */

static int signal_for_strays(const local_job_t *job)
{
    if (machine_is_in(&job->life, REVOKED))
        return signals_reach_descendants(job->needs.signals) ? 0 : SIGTERM;
    return machine_is_in(&job->life, KILLING)       ? SIGKILL
           : machine_is_in(&job->life, TERMINATING) ? SIGTERM
                                                    : 0;
}

void local_job_review(local_job_t *job)
{
    bool has_ranks = local_ranks_running(job->ranks) > 0;
    if (machine_is_in(&job->life, has_ranks ? UNDISTURBED | DONE : STARTING | DONE))
        return;
    if (tasks_signal_strays(job->tasks, signal_for_strays(job)) > 0)
        machine_raise(&job->life, ONLY_STRAYS_LEFT);
    else if (!has_ranks && tasks_drain_output(job->tasks))
        machine_raise(&job->life, NOTHING_LEFT);
}

static void on_review(void *job)
{
    local_job_review(job);
}

/* A rank that has died already did not die of what follows. */
static void raise_ending(local_job_t *job, unsigned event)
{
    if (job->tasks)
        tasks_reap(job->tasks);
    machine_raise(&job->life, event);
}

bool local_job_awaits_handlers(const local_job_t *job)
{
    return machine_is_in(&job->life, TERMINATING) &&
           loop_now(overlay_loop(job->needs.overlay)) < job->handlers_have_until &&
           tasks_are_handling_term(job->tasks);
}

static void on_deadline(void *context)
{
    local_job_t *job = context;
    if (!local_job_awaits_handlers(job)) {
        raise_ending(job, TIME_UP);
        return;
    }
    report_progress(job, PROGRESS_HANDLES_TERM);
    timer_set(job->deadline, HANDLER_CHECK_SECONDS);
}

static void on_sweep_over(void *context)
{
    local_job_t *job = context;
    signals_look_for_sweep(job->needs.signals);
    if (job->tasks)
        tasks_note_term_handlers(job->tasks,
                                 signals_has_had_term(job->needs.signals, job->launched_at));
    raise_ending(job, TOLD_TO_TERMINATE);
}

static void on_first_try_over(void *job)
{
    raise_ending(job, TOLD_TO_TERMINATE);
}

/* Each host tries one rank before it obeys an ending, so that the user hears of every host that
 * lacks the program. A start that is stuck is not waited for. */
static double time_for_first_try(const local_job_t *job)
{
    return machine_is_in(&job->life, STARTING) && job->tasks && !local_ranks_have_tried(job->ranks)
               ? job->launched_at + STUCK_SECONDS - loop_now(overlay_loop(job->needs.overlay))
               : 0;
}

void local_job_end(local_job_t *job, ending_t ending)
{
    job->scheduler_grace = ending.scheduler_grace;
    double grace = handler_grace(&job->description->options);
    if (ending.is_patient && job->tasks && job->handlers_have_until == 0 &&
        grace > job->description->options.params.odls_base_sigkill_timeout) {
        tasks_note_term_handlers(job->tasks,
                                 signals_has_had_term(job->needs.signals, job->launched_at));
        job->handlers_have_until = loop_now(overlay_loop(job->needs.overlay)) + grace;
    }
    if (ending.is_patient && signals_may_sweep_session(job->needs.signals))
        timer_set(job->sweep_waiter, SWEEP_SECONDS);
    else if (ending.manner == END_WITH_TERM && !ending.is_patient && time_for_first_try(job) > 0)
        timer_set(job->first_try, MAX(time_for_first_try(job), 0));
    else
        raise_ending(job, 1U << ending.manner);
}

static uint32_t rank_at(const local_job_t *job, uint32_t index)
{
    return roster_ranks(&job->description->roster, overlay_self(job->needs.overlay))[index];
}

static void take_exit(void *context, uint32_t index, int wait_status)
{
    local_job_t *job = context;
    const job_t *description = job->description;
    local_ranks_take_exit(job->ranks, job->tasks, index, wait_status);
    local_job_review(job);
    if (local_job_is_done(job))
        return;
    report_progress(job, PROGRESS_LEFT);
    if (description->options.frees_slots_early)
        overlay_tell_head(job->needs.overlay, &(message_t){.type = MSG_RANK_ENDED,
                                                           .job = description->id,
                                                           .rank = rank_at(job, index)});
}

static void on_exited(void *context, uint32_t index, int wait_status)
{
    const local_job_t *job = context;
    unconfirmed_exits_take(job->exits,
                           (proc_t){.job = job->description->id, .rank = rank_at(job, index)},
                           index, wait_status);
}

static void start_some(void *context)
{
    local_job_t *job = context;
    if (machine_is_in(&job->life, STARTING) && local_ranks_start_some(job->ranks, job->tasks))
        machine_raise(&job->life, LAST_RANK_STARTED);
    if (timer_is_set(job->first_try) && local_ranks_have_tried(job->ranks))
        timer_set(job->first_try, 0);
}

static void on_started(void *context, uint32_t index, const problem_t *problem)
{
    local_job_t *job = context;
    if (!problem)
        RUN_HOOK(job->features, job_hooks_t, rank_started, index);
    local_ranks_take_start(job->ranks, index, problem);
    start_some(job);
    if (problem)
        watch_trigger(job->reviewer);
}

static void on_warning(void *job, const char *text)
{
    local_job_warn(job, text);
}

void local_job_start(local_job_t *job)
{
    static const tasks_handlers_t handlers = {
        .started = on_started, .exited = on_exited, .output_closed = on_review, .warn = on_warning};
    if (local_job_is_done(job))
        return;
    FOR_EACH_HOOKS (hooks, daemon_hooks)
        if (hooks->job.create)
            hooks_keep(&job->features, &hooks->job, hooks->job.create(job));
    job->tasks = tasks_create(job->needs.platform, job->needs.pmi, job->description, job->facts,
                              &job->features, &handlers, job);
    tasks_prepare(job->tasks, job->starter);
    double warn_after = overlay_fleet(job->needs.overlay)->params.errmgr_warn_after;
    if (warn_after > 0)
        timer_set(job->reminder, warn_after);
}

static void on_signal(void *context, message_t *message)
{
    local_job_t *job = context;
    if (!job->tasks)
        return;
    local_job_note_signal(job, message->signal);
    signals_relay(job->needs.signals, job->description->id, job->launched_at, message->signal);
}

static void on_credit(void *context, message_t *message)
{
    const local_job_t *job = context;
    if (job->tasks)
        tasks_grant_output(job->tasks, message->bytes);
}

/* A host that is done still answers, since other hosts may want more. */
static void on_input(void *context, message_t *message)
{
    const local_job_t *job = context;
    if (job->tasks)
        tasks_feed(job->tasks, message->data);
    else if (roster_count(&job->description->roster, overlay_self(job->needs.overlay)) > 0)
        overlay_tell_head(job->needs.overlay,
                          &(message_t){.type = MSG_INPUT_TAKEN, .job = message->job});
}

local_job_t *local_job_create(const local_job_needs_t *needs, job_t *description,
                              local_facts_t facts)
{
    static const handler_t messages[] = {
        {MSG_SIGNAL, on_signal}, {MSG_CREDIT, on_credit}, {MSG_INPUT, on_input}, {0}};
    loop_t *loop = overlay_loop(needs->overlay);
    bool has_ranks = roster_count(&description->roster, overlay_self(needs->overlay)) > 0;
    local_job_t *job = NEW(local_job_t);
    *job =
        (local_job_t){.needs = *needs,
                      .description = description,
                      .facts = facts,
                      .life = {.table = life, .owner = job, .state = has_ranks ? STARTING : DONE},
                      .ranks = local_ranks_create(needs->overlay, description),
                      .starter = watch_timer(loop, start_some, job),
                      .reviewer = watch_timer(loop, on_review, job),
                      .deadline = watch_timer(loop, on_deadline, job),
                      .first_try = watch_timer(loop, on_first_try_over, job),
                      .reminder = watch_timer(loop, on_reminder, job),
                      .sweep_waiter = watch_timer(loop, on_sweep_over, job),
                      .launched_at = loop_now(loop)};
    job->exits = unconfirmed_exits_create(loop, needs->pmi, job->ranks, take_exit, job);
    dispatcher_add(&job->dispatcher, messages, job);
    return job;
}

void local_job_destroy(local_job_t *job)
{
    release_tasks(job);
    RUN_HOOK(job->features, job_hooks_t, destroy);
    free(job->features.items);
    dispatcher_clear(&job->dispatcher);
    local_ranks_destroy(job->ranks);
    watch_destroy(job->starter);
    watch_destroy(job->reviewer);
    watch_destroy(job->deadline);
    watch_destroy(job->reminder);
    watch_destroy(job->first_try);
    watch_destroy(job->sweep_waiter);
    unconfirmed_exits_destroy(job->exits);
    job_destroy(job->description);
    strv_clear(&job->told);
    free(job);
}

const job_t *local_job_description(const local_job_t *job)
{
    return job->description;
}

local_facts_t local_job_facts(const local_job_t *job)
{
    return job->facts;
}

bool local_job_is_done(const local_job_t *job)
{
    return machine_is_in(&job->life, DONE);
}

rank_report_t local_job_describe_rank(const local_job_t *job, uint32_t rank)
{
    return local_ranks_describe(job->ranks, rank);
}

const local_job_needs_t *local_job_needs(const local_job_t *job)
{
    return &job->needs;
}

tasks_t *local_job_tasks(const local_job_t *job)
{
    return job->tasks;
}

dispatcher_t *local_job_dispatcher(local_job_t *job)
{
    return &job->dispatcher;
}

void local_job_take_event(local_job_t *job, const rank_event_t *event)
{
    if (event->kind == EVENT_WARNING) {
        local_job_warn(job, event->text);
    } else if (event->kind == EVENT_SAYS) {
        if (job->tasks && local_job_describe_rank(job, event->rank).state != RANK_UNKNOWN)
            tasks_insert_output(job->tasks, event->rank, event->text);
    } else if (local_ranks_take_event(job->ranks, event)) {
        note_time(job, TIME_JOINED);
        report_progress(job, event->kind == EVENT_JOINED_BY_PMIX ? PROGRESS_JOINED_BY_PMIX
                                                                 : PROGRESS_JOINED_BY_PMI1);
    }
}

void local_job_abandon_output(local_job_t *job)
{
    if (job->tasks)
        tasks_abandon_output(job->tasks);
}

void local_job_signal(local_job_t *job, int number)
{
    if (job->tasks)
        local_ranks_signal(job->ranks, job->tasks, number);
}

void local_job_note_signal(local_job_t *job, int number)
{
    if (overlay_fleet(job->needs.overlay)->scheduler && signal_is_warning(number))
        sigaddset(&job->warnings, number);
}

void local_job_warn(local_job_t *job, const char *text)
{
    if (strv_contains(&job->told, text))
        return;
    strv_add(&job->told, text);
    overlay_tell_head(job->needs.overlay,
                      &(message_t){.type = MSG_WARNING, .job = job->description->id, .text = text});
}

void local_job_count_collective(local_job_t *job)
{
    if (job->times.collectives++ == 0)
        note_time(job, TIME_WIRED);
}

void local_job_count_message(local_job_t *job, uint64_t bytes)
{
    job->times.messages++;
    job->times.bytes += bytes;
}
