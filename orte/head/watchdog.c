/* Calls the roll when a job may be stuck: once if its start-up is slow, and from time to time while
 * some ranks have left and others are still in MPI. A healthy job pays for neither. */
#include "opal/util/text.h"
#include "orte/head/findings.h"

#define FIRST_CALL_SECONDS 0.1
#define LONGEST_PAUSE_SECONDS 5.0
/* The last messages of a job that has ended may still be on their way. */
#define OUTLIVED_SECONDS 5.0

static session_t *live_session(const head_t *head, void *id)
{
    session_t *session = session_find(head, (uint32_t) (uintptr_t) id);
    return session && session->state == ACTIVE && !session->ending ? session : NULL;
}

static void blame(const head_job_t *job, const rank_report_t *rank, const char *circumstance,
                  problem_t *problem)
{
    char *who = job_describe_ranks(job, &rank->proc.rank, 1);
    problem_set(problem, STATUS_UNFINISHED, "%s %s %s", who,
                describe_wait_status(rank->wait_status), circumstance);
    free(who);
}

/* A client that needs nobody else would be gone by the second call, so that one is believed. */
static bool find_absentee(head_job_t *job, const findings_t *findings, problem_t *problem)
{
    const rank_report_t *absent = NULL;
    for (uint32_t rank = 0; !absent && rank < job->job->map.size; rank++)
        if (findings->ranks[rank].state == RANK_ENDED && !findings->ranks[rank].has_joined)
            absent = &findings->ranks[rank];
    size_t waiting = findings_count(findings, RANK_JOINED);
    job->absences = absent && waiting > 0 ? job->absences + 1 : 0;
    if (!absent || waiting == 0 || (findings->wait_count == 0 && job->absences < 2))
        return false;
    char circumstance[96];
    snprintf(circumstance, sizeof circumstance, "before joining the job; %zu rank%s waiting for it",
             waiting, waiting == 1 ? " was" : "s were");
    blame(job, absent, circumstance, problem);
    return true;
}

static bool find_deserter(const head_job_t *job, const roll_t *roll, const wait_t *wait,
                          problem_t *problem)
{
    const session_t *session = job->session;
    if (wait->outlived && loop_now() - session->last_job_ended > OUTLIVED_SECONDS)
        return !fail_with(problem, STATUS_UNFINISHED,
                          "ranks are waiting in a %s for a job that has ended", wait->purpose);
    for (size_t i = 0; i < wait->missing_count; i++) {
        rank_report_t rank = roll_find_rank(roll, wait->missing[i]);
        if (rank.state == RANK_ENDED) {
            char *circumstance =
                xasprintf("while others were waiting for it in a %s", wait->purpose);
            blame(job_find(session->head, rank.proc.job), &rank, circumstance, problem);
            free(circumstance);
            return true;
        }
    }
    return false;
}

static bool is_stuck(head_job_t *job, const roll_t *roll, problem_t *problem)
{
    findings_t findings = roll_examine(roll, job);
    bool stuck = !job->job->options.loose && find_absentee(job, &findings, problem);
    for (size_t i = 0; !stuck && i < findings.wait_count; i++)
        stuck = find_deserter(job, roll, &findings.waits[i], problem);
    findings_clear(&findings);
    return stuck;
}

static bool is_suspect(const head_job_t *job, const session_t *session)
{
    return job->session == session && job->someone_joined && job->someone_left && !job->stillborn;
}

static void on_watch_roll(head_t *head, const roll_t *roll, void *id)
{
    session_t *session = live_session(head, id);
    if (!session)
        return;
    session->watching = false;
    problem_t problem;
    for (head_job_t *job = head->jobs; job && !session->ending; job = job->hh.next) {
        session->watching |= is_suspect(job, session);
        if (is_suspect(job, session) && is_stuck(job, roll, &problem))
            session_fail(session, FAILURE_OTHER, &problem);
        if (job->session == session && job->absences > 0)
            session->watchdog_seconds = FIRST_CALL_SECONDS;
    }
    session->watchdog_seconds = MIN(2 * session->watchdog_seconds, LONGEST_PAUSE_SECONDS);
    if (session->watching)
        timer_set(session->watchdog, session->watchdog_seconds);
}

static void on_watchdog(void *context)
{
    session_t *session = context;
    if (!session->ending)
        roll_call(session->head, 0, on_watch_roll, (void *) (uintptr_t) session->id);
}

/* Later fences may wait for hours with good reason, so only ranks that have not joined are named.
 */
static void on_reminder_roll(head_t *head, const roll_t *roll, void *id)
{
    session_t *session = live_session(head, id);
    for (head_job_t *job = head->jobs; session && job; job = job->hh.next) {
        if (job->session != session || job->reminded)
            continue;
        findings_t findings = roll_examine(roll, job);
        rank_state_t state =
            findings_count(&findings, RANK_STARTED) > 0 ? RANK_STARTED : RANK_UNKNOWN;
        size_t waiting =
            findings_count(&findings, RANK_JOINED) + (job->number > 1 && !job->stillborn);
        if (waiting > 0 && findings_count(&findings, state) > 0 &&
            loop_now() - job->first_joined >= session->submission.warn_after) {
            char *missing = findings_describe(&findings, state);
            session_tell(session, "after %g s, %zu rank%s still waiting for %s%s",
                         session->submission.warn_after, waiting, waiting == 1 ? " is" : "s are",
                         missing,
                         state == RANK_STARTED ? " to join the job" : ", where no daemon answers");
            free(missing);
            job->reminded = true;
        }
        findings_clear(&findings);
    }
}

static void on_reminder(void *context)
{
    session_t *session = context;
    roll_call(session->head, 0, on_reminder_roll, (void *) (uintptr_t) session->id);
}

/* A parent waits in MPI_Comm_spawn until its children have called MPI_Init. */
void watchdog_judge_ended_child(const head_job_t *job)
{
    if (job->someone_joined || job->stillborn || job->job->options.loose || job->session->ending)
        return;
    char *who = job_describe_ranks(job, &(uint32_t){0}, 1);
    problem_t problem;
    problem_set(&problem, STATUS_UNFINISHED,
                "%s (%s) exited before joining the job; rank %u, which spawned it, was waiting",
                who, job->job->programs[0].argv.items[0], job->job->parent.rank);
    free(who);
    session_fail(job->session, FAILURE_OTHER, &problem);
}

void watchdog_init(session_t *session)
{
    session->watchdog = watch_timer(on_watchdog, session);
    session->reminder = watch_timer(on_reminder, session);
}

/* Ranks of two MPI libraries all join, and then wait in fences that never meet. */
void watchdog_note_joining(head_job_t *job, uint32_t daemon, bool by_pmix)
{
    const char **first_host = by_pmix ? &job->pmix_host : &job->pmi1_host;
    job->someone_joined = true;
    if (*first_host)
        return;
    *first_host = fleet_name(&job->session->head->fleet, daemon);
    if (job->pmix_host && job->pmi1_host)
        session_tell(job->session,
                     "a rank on %s speaks PMIx, like Open MPI, and one on %s speaks PMI-1, like "
                     "MPICH, so they will never meet; build all of a job's programs with one MPI",
                     job->pmix_host, job->pmi1_host);
}

void watchdog_note_progress(head_job_t *job)
{
    session_t *session = job->session;
    bool parent_waits = job->number > 1 && !job->answer_owed && !job->stillborn;
    if ((job->someone_joined || parent_waits) && job->first_joined == 0) {
        job->first_joined = loop_now();
        if (session->submission.warn_after > 0) /* the timer's clock is coarser than ours */
            timer_set(session->reminder, session->submission.warn_after + FIRST_CALL_SECONDS);
    }
    if (is_suspect(job, session) && (!session->watching || (timer_is_set(session->watchdog) &&
                                                            session->watchdog_seconds > 1))) {
        session->watching = true;
        timer_set(session->watchdog, session->watchdog_seconds = FIRST_CALL_SECONDS);
    }
}
