/* A job's life on this host. It is done when its ranks, whatever they left running, and their
 * output have all gone. Processes are given time, then SIGTERM, then SIGKILL. */
#include <fcntl.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "opal/util/text.h"
#include "orte/daemon/state.h"
#include "orte/iof/stdin_passing.h"
#include "orte/odls/segments.h"

/* For helpers such as `> >(gzip >log)` to finish, after the last rank has. */
#define LINGER_SECONDS 1.0

static local_job_t *lookup(const daemon_t *daemon, uint32_t id)
{
    local_job_t *job;
    HASH_FIND(hh, daemon->jobs, &id, sizeof id, job);
    return job;
}

local_job_t *local_job_find(const daemon_t *daemon, uint32_t id)
{
    local_job_t *job = lookup(daemon, id);
    return job && job->job ? job : NULL;
}

static int by_rank(const void *rank, const void *local)
{
    uint32_t wanted = *(const uint32_t *) rank, found = ((const local_rank_t *) local)->rank;
    return (wanted > found) - (wanted < found);
}

local_rank_t *local_rank_find(const daemon_t *daemon, proc_t proc)
{
    const local_job_t *job = local_job_find(daemon, proc.job);
    return job && job->count
               ? bsearch(&proc.rank, job->ranks, job->count, sizeof *job->ranks, by_rank)
               : NULL;
}

void local_job_report(local_job_t *job, progress_t progress)
{
    if (job->reported[progress])
        return;
    job->reported[progress] = true;
    packer_t message = message_for_job(MSG_PROGRESS, job->id);
    pack_u32(&message, progress);
    router_send(job->daemon->router, DAEMON_HEAD, &message);
}

void local_job_fail(local_job_t *job, failure_t kind, int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *why = xvasprintf(format, arguments);
    va_end(arguments);
    packer_t message = message_for_job(MSG_FAILURE, job->id);
    pack_u32(&message, kind);
    pack_u32(&message, (uint32_t) status);
    pack_text(&message, why);
    router_send(job->daemon->router, DAEMON_HEAD, &message);
    free(why);
}

void local_jobs_fail(daemon_t *daemon, const problem_t *problem)
{
    for (local_job_t *job = daemon->jobs; job; job = job->hh.next)
        if (job->job && !job->done)
            local_job_fail(job, FAILURE_OTHER, problem->status, "%s", problem->text);
}

static void signal_ranks(local_job_t *job, int number)
{
    for (local_rank_t *rank = job->ranks; rank < job->ranks + job->forked; rank++)
        if (number != SIGTERM || !rank->had_our_term)
            process_signal(rank->process, number);
}

/* It leaves those ranks stopped if asked, so that they make no more before they are ended. */
static void note_segments(local_job_t *job, bool stop)
{
    for (local_rank_t *rank = job->ranks; rank < job->ranks + job->forked; rank++)
        if (rank->in_mpi && process_signal(rank->process, stop ? SIGSTOP : 0))
            segments_note(process_pid(rank->process), &job->segments);
}

void local_job_signal(local_job_t *job, int number)
{
    if (number == SIGTERM)
        note_segments(job, false);
    signal_ranks(job, number);
}

void local_job_note_warning(local_job_t *job, int number)
{
    if (job->daemon->fleet->scheduler && number != SIGCONT && number != SIGSTOP &&
        number != SIGTSTP)
        sigaddset(&job->warnings, number);
}

static bool is_alone_on_host(const local_job_t *job)
{
    for (const local_job_t *other = job->daemon->jobs; other; other = other->hh.next)
        if (other != job && other->job && !other->done)
            return false;
    return true;
}

/* A stray that has dropped the job's variables is swept up with the last job on the host. */
static size_t signal_strays(local_job_t *job)
{
    char *marker = is_alone_on_host(job) ? NULL
                                         : xasprintf("PMIX_NAMESPACE=" NSPACE_FORMAT,
                                                     job->daemon->fleet->id.text, job->id);
    job->strays.marker = marker;
    bool needs_term = job->phase == TERMINATING ||
                      (job->phase == PREEMPTED && !signals_reach_descendants(job->daemon->signals));
    size_t count = strays_signal(&job->strays, job->phase == KILLING ? SIGKILL
                                               : needs_term          ? SIGTERM
                                                                     : 0);
    job->strays.marker = NULL;
    free(marker);
    return count;
}

static void remove_segments(local_job_t *job)
{
    bool has_unfinalized = false;
    for (uint32_t i = 0; i < job->count; i++)
        has_unfinalized |= job->ranks[i].in_mpi;
    if (has_unfinalized) {
        char *nspace = xasprintf(NSPACE_FORMAT, job->daemon->fleet->id.text, job->id);
        segments_note_by_name(nspace, &job->segments);
        free(nspace);
    }
    segments_remove(&job->segments);
}

static void become_done(local_job_t *job)
{
    job->done = true;
    timer_cancel(job->escalation);
    remove_segments(job);
    for (uint32_t i = 0; i < job->count; i++) {
        process_destroy(job->ranks[i].process);
        job->ranks[i].process = NULL;
    }
    fd_close(&job->bequeathed_input);
    job->times.at[TIME_ENDED] = loop_now() - job->launched_at;
    packer_t message = message_for_job(MSG_DONE, job->id);
    job_times_pack(&message, &job->times);
    router_send(job->daemon->router, DAEMON_HEAD, &message);
    daemon_tidy_soon(job->daemon);
}

/* A wrapper script dies of a warning that the program under it handles. */
static double linger_seconds(const local_job_t *job)
{
    for (uint32_t i = 0; i < job->forked && !sigisemptyset(&job->warnings); i++)
        if (WIFSIGNALED(job->ranks[i].wait_status))
            return MAX(job->job->options.save_timeout, LINGER_SECONDS);
    return LINGER_SECONDS;
}

void local_job_review(void *context)
{
    local_job_t *job = context;
    bool has_ranks = job->running > 0 || (job->phase == RUNNING && job->forked < job->count);
    if (!job->job || job->done || (has_ranks && job->phase == RUNNING))
        return;
    bool has_strays = signal_strays(job) > 0;
    if (has_strays && job->phase == RUNNING) {
        job->phase = LINGERING;
        timer_set(job->escalation, linger_seconds(job));
    }
    if (has_ranks || has_strays)
        return;
    if (sources_are_closed(job->sources))
        become_done(job);
    else
        sources_drain(job->sources);
}

/* Many programs take a second SIGTERM for "stop without saving". */
static bool needs_term(const local_rank_t *rank, ending_t ending)
{
    const daemon_t *daemon = rank->job->daemon;
    if (rank->had_our_term || signals_has_had_term(daemon->signals, rank->started_at))
        return false;
    bool started_too_late = signals_has_had_term(daemon->signals, 0);
    return ending.manner == END_WITH_TERM || started_too_late;
}

static void end_rank(local_rank_t *rank, ending_t ending)
{
    strays_t *strays = &rank->job->strays;
    bool lives = process_signal(rank->process, ending.manner == END_WITH_KILL ? SIGKILL : 0);
    if (lives && ending.manner != END_WITH_KILL && needs_term(rank, ending))
        rank->had_our_term = process_signal(rank->process, SIGTERM);
    if (lives || sigismember(&rank->job->warnings, SIGTERM))
        *APPEND(strays->warned_groups, strays->warned_group_count) = process_pid(rank->process);
    rank->excused |= lives;
}

void local_job_end(local_job_t *job, ending_t ending)
{
    static const unsigned phases[] = {
        [END_WITH_TERM] = TERMINATING, [END_BY_SCHEDULER] = PREEMPTED, [END_WITH_KILL] = KILLING};
    if (!job->job || job->done || job->phase >= phases[ending.manner])
        return;
    children_reap(); /* a rank that has died already did not die of this */
    job->phase = phases[ending.manner];
    timer_cancel(job->forker);
    bool is_ours = ending.manner != END_BY_SCHEDULER;
    note_segments(job, is_ours);
    for (uint32_t i = 0; i < job->forked; i++)
        end_rank(&job->ranks[i], ending);
    if (is_ours)
        signal_ranks(job, SIGCONT);
    else if (job->daemon->fleet->style !=
             PLM_CENTRAL) /* the scheduler may not know of these ranks */
        signals_relay(job->daemon->signals, job->id, SIGTERM);
    timer_set(job->escalation, ending_grace(ending, &job->job->options));
    local_job_review(job);
}

static void report_stubborn_ranks(const local_job_t *job)
{
    packer_t message = message_for_job(MSG_KILLED, job->id);
    for (const local_rank_t *rank = job->ranks; rank < job->ranks + job->forked; rank++)
        if (process_group_lives(rank->process) && (!rank->ended || WIFSIGNALED(rank->wait_status)))
            pack_u32(&message, rank->rank);
    router_send(job->daemon->router, DAEMON_HEAD, &message);
}

static void escalate(void *context)
{
    local_job_t *job = context;
    if (job->phase == TERMINATING || job->phase == PREEMPTED)
        report_stubborn_ranks(job);
    local_job_end(job,
                  (ending_t){.manner = job->phase == LINGERING ? END_WITH_TERM : END_WITH_KILL});
}

static local_job_t *find_or_add(daemon_t *daemon, uint32_t id)
{
    local_job_t *job = lookup(daemon, id);
    if (!job) {
        job = NEW(local_job_t);
        *job = (local_job_t){.daemon = daemon, .id = id, .bequeathed_input = -1};
        HASH_ADD(hh, daemon->jobs, id, sizeof id, job);
    }
    return job;
}

void daemon_bequeath(daemon_t *daemon, uint32_t id, const strv_t *env, int input)
{
    local_job_t *job = find_or_add(daemon, id);
    strv_extend(&job->bequeathed_env, env->items);
    job->bequeathed_input = input >= 0 ? fcntl(input, F_DUPFD_CLOEXEC, 0) : -1;
}

static void take_on_ranks(local_job_t *job)
{
    daemon_t *daemon = job->daemon;
    job->ranks = NEW_ARRAY(local_rank_t, job->count);
    for (uint32_t i = 0; i < job->count; i++)
        job->ranks[i] =
            (local_rank_t){.job = job, .rank = roster_ranks(&job->job->roster, daemon->self)[i]};
    uint32_t reader = job->job->options.stdin_rank;
    if (daemon->self != DAEMON_HEAD && daemon->self == daemon->fleet->launch_daemon &&
        reader < RANK_NONE && job_inherits_stdin(job->job, reader))
        job->bequeathed_input = stdin_receive(daemon->stdin_listener);
    job->sources = sources_create(daemon->router, job->job, local_job_review, job);
    job->feed = feed_create(daemon->router, job->id);
    job->escalation = watch_timer(escalate, job);
    local_ranks_start(job);
}

/* A job takes the first gap that it fits. */
static uint32_t first_free_node_rank(const local_job_t *job)
{
    uint32_t first = 0;
    for (const local_job_t *other = job->daemon->jobs; other;) {
        uint32_t end = other->first_node_rank + other->count;
        bool overlaps = other != job && !other->done && first < end &&
                        other->first_node_rank < first + job->count;
        first = overlaps ? end : first;
        other = overlaps ? job->daemon->jobs : other->hh.next;
    }
    return first;
}

void local_job_launch(daemon_t *daemon, unpacker_t *description)
{
    job_t *unpacked = job_unpack(description, daemon->fleet->tree.size);
    problem_t problem = {STATUS_RUNTIME, "a job's description is damaged"};
    if (!unpacked || unpacked->id <= daemon->last_launched || !exchange_init(daemon, &problem)) {
        problem_set(&problem, STATUS_RUNTIME, "on %s: %s", daemon_name(daemon), problem.text);
        daemon_report_lost(daemon, DAEMON_ALL, &problem);
        job_destroy(unpacked);
        return;
    }
    local_job_t *job = find_or_add(daemon, unpacked->id);
    job->job = unpacked;
    job->launched_at = loop_now();
    job->count = roster_count(&unpacked->roster, daemon->self);
    job->done = job->count == 0;
    job->crowded = !job->done && local_ranks_crowd_host(daemon);
    job->first_node_rank = first_free_node_rank(job);
    daemon->last_launched = job->id;
    pmi_learn_job(daemon->pmi, unpacked);
    if (!job->done && daemon->dismissal.status)
        local_job_fail(job, FAILURE_OTHER, daemon->dismissal.status, "%s", daemon->dismissal.text);
    if (!job->done)
        take_on_ranks(job);
    exchange_serve_early_fetches(daemon);
}

void local_job_destroy(local_job_t *job)
{
    daemon_t *daemon = job->daemon;
    job->doomed = true;
    fences_cancel(daemon, job->id);
    tickets_cancel(&daemon->tickets, job->id);
    if (daemon->grpcomm)
        grpcomm_forget(daemon->grpcomm, job->id);
    pmi_forget_job(daemon->pmi, job->id);
    HASH_DEL(daemon->jobs, job);
    for (size_t i = 0; job->program_envs && i < job->job->program_count; i++)
        strv_clear(&job->program_envs[i]);
    free(job->program_envs);
    sources_destroy(job->sources);
    feed_destroy(job->feed);
    watch_destroy(job->forker);
    watch_destroy(job->escalation);
    strv_clear(&job->bequeathed_env);
    fd_close(&job->bequeathed_input);
    job_destroy(job->job);
    strays_clear(&job->strays);
    free(job->ranks);
    free(job);
}
