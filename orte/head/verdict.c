/* How an mpirun ends: which failure it reports, and what happens when the ending is slow. */
#include <signal.h>

#include "opal/util/text.h"
#include "orte/head/state.h"

#define ENDING_TICK_SECONDS 0.5
/* Beyond what the ranks are allowed, before a host that has not confirmed is named. */
#define ENDING_SLACK_SECONDS 2.0

void session_announce_verdict(session_t *session)
{
    if (session->judged && !session->announced)
        session_tell(session, "%s", session->verdict.text);
    session->announced = session->judged;
}

/* A crash often makes other ranks abort, and their news can be the first to arrive. And when a
 * scheduler signals everything at once, the daemons may be gone before we hear of the signal. */
static bool outranks(const session_t *session, failure_t kind, const problem_t *problem)
{
    if (session->announced)
        return false;
    bool is_signal = problem->status == STATUS_SIGNAL_BASE + SIGTERM && kind == FAILURE_OTHER;
    return (kind == FAILURE_CRASH && session->verdict_kind == FAILURE_ABORT) ||
           (is_signal && (session->verdict.status == STATUS_RUNTIME ||
                          session->verdict.status == problem->status));
}

void session_judge(session_t *session, failure_t kind, const problem_t *problem)
{
    bool hides_failure =
        session->judged && session->verdict_kind == FAILURE_TOLERATED && !session->ending;
    if (kind == FAILURE_TOLERATED || hides_failure)
        session_tell(session, "%s", problem->text);
    if (session->judged && !outranks(session, kind, problem))
        return;
    session->judged = true;
    session->announced = kind == FAILURE_TOLERATED;
    session->verdict = *problem;
    session->verdict_kind = kind;
}

void session_discard_output(session_t *session)
{
    console_discard(session->console);
    jobs_tell(session, MSG_CREDIT, INT32_MAX);
    session_review_soon(session);
}

static void name_slow_hosts(session_t *session, bool give_up)
{
    head_t *head = session->head;
    head_job_t *job, *next;
    HASH_ITER (hh, head->jobs, job, next) {
        uint32_t *slow = NULL;
        size_t count = 0;
        for (uint32_t daemon = 0; job->session == session && daemon < head->fleet.tree.size;
             daemon++)
            if (job->hosts[daemon].busy)
                *APPEND(slow, count) = daemon;
        char *hosts = fleet_describe(&head->fleet, slow, count);
        if (count > 0)
            session_tell(session, "%s has not confirmed that its ranks have ended%s", hosts,
                         give_up ? "" : "; still waiting");
        for (size_t i = 0; give_up && i < count; i++)
            job_write_off_host(job, slow[i]);
        free(hosts);
        free(slow);
    }
}

/* A failure is normally announced last, after the ranks' own words. But never late. */
static void on_ending_tick(void *context)
{
    session_t *session = context;
    double waited = loop_now() - session->ending_since;
    bool is_late = waited > session->submission.options.sigkill_timeout + ENDING_SLACK_SECONDS;
    bool is_writing = !console_is_idle(session->console);
    session_announce_verdict(session);
    if (session->impatient && is_writing && (is_late || !session->output_moved))
        session_discard_output(session);
    else if (is_late && !is_writing && !session->output_moved &&
             (session->impatient || !session->named_slow_hosts)) {
        name_slow_hosts(session, session->impatient);
        session->named_slow_hosts = true;
    }
    session->output_moved = false;
    timer_set(session->ending_tick, ENDING_TICK_SECONDS);
}

void session_fail(session_t *session, failure_t kind, const problem_t *problem)
{
    session_judge(session, kind, problem);
    if (session->ending)
        return;
    session->ending = true;
    session->ending_since = loop_now();
    orders_cancel(session);
    jobs_tell(session, MSG_END, false);
    timer_set(session->ending_tick, ENDING_TICK_SECONDS);
    session_review_soon(session);
}

void session_abort(session_t *session, const problem_t *problem)
{
    session->impatient = true;
    session_fail(session, FAILURE_OTHER, problem);
}

problem_t verdict_of_signal(int number)
{
    problem_t verdict;
    problem_set(&verdict, STATUS_SIGNAL_BASE + number, "got %s, so the job was ended",
                signal_name(number));
    return verdict;
}

void verdict_init(session_t *session)
{
    session->ending_tick = watch_timer(on_ending_tick, session);
}
