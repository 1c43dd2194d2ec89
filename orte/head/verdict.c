/* How an mpirun ends: which failure it reports, and what happens when the ending is slow. */
#include <signal.h>

#include "opal/util/text.h"
#include "orte/head/state.h"
#include "orte/odls/signals.h"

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
    bool is_late =
        waited > ending_grace(session->how, &session->submission.options) + ENDING_SLACK_SECONDS;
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

static void tell_ranks(session_t *session, ending_t how)
{
    session->end_step = RANKS_TOLD;
    session->how = how;
    session->ending_since = loop_now();
    timer_cancel(session->save_deadline);
    jobs_end(session, how);
    timer_set(session->ending_tick, ENDING_TICK_SECONDS);
    session_review_soon(session);
}

static void terminate_ranks(void *session)
{
    tell_ranks(session, (ending_t){.manner = END_WITH_TERM});
}

/* Under a scheduler, the failure may be the first sign that it is ending the job. It then signals
 * the ranks itself, so it is asked first, once `delay` has let its own news arrive. */
static void begin_ending(session_t *session, double delay)
{
    session->ending = true;
    orders_cancel(session);
    if (session->query && session->jobs_launched > 0 && session->end_step == NOT_ENDING) {
        session->end_step = ASKING_SCHEDULER;
        state_query_request(session->query, delay);
    } else if (session->end_step == NOT_ENDING ||
               (session->end_step == SAVING && session->impatient)) {
        terminate_ranks(session);
    }
}

void session_fail(session_t *session, failure_t kind, const problem_t *problem)
{
    session_judge(session, kind, problem);
    begin_ending(session, SWEEP_SECONDS);
}

void session_abort(session_t *session, const problem_t *problem)
{
    session->impatient = true;
    session_fail(session, FAILURE_OTHER, problem);
}

void session_interrupt(session_t *session, const problem_t *problem)
{
    session->impatient = true;
    session_judge(session, FAILURE_OTHER, problem);
    begin_ending(session, SAME_SIGNAL_SECONDS);
}

void session_note_warning(session_t *session, int number)
{
    if (session->query && number != SIGCONT && number != SIGSTOP && number != SIGTSTP)
        session->warning = number;
}

problem_t verdict_of_scheduler(const head_t *head)
{
    problem_t verdict;
    problem_set(&verdict, STATUS_SIGNAL_BASE + SIGTERM,
                "%s is ending the job with SIGTERM: it was cancelled, requeued or preempted, or "
                "has reached its time limit",
                head->batch_system->title);
    return verdict;
}

void session_end_by_scheduler(session_t *session, double grace)
{
    if (session->end_step == RANKS_TOLD && session->how.manner != END_WITH_TERM)
        return;
    problem_t verdict = verdict_of_scheduler(session->head);
    session->judged &= session->announced;
    session_judge(session, FAILURE_OTHER, &verdict);
    session->ending = true;
    orders_cancel(session);
    tell_ranks(session, (ending_t){END_BY_SCHEDULER, grace});
}

static void let_others_save(session_t *session)
{
    double seconds = session->submission.options.save_timeout;
    session->end_step = SAVING;
    session_announce_verdict(session);
    session_tell(session,
                 "the ranks have had %s, so the others have %g s to finish (errmgr_save_timeout)",
                 signal_name(session->warning), seconds);
    timer_set(session->save_deadline, seconds);
}

static void on_allocation_state(void *context, allocation_state_t allocation)
{
    session_t *session = context;
    bool owed_term = session->owes_term, seems_ending = allocation.state == ALLOCATION_UNKNOWN &&
                                                        session->ending &&
                                                        session->head->scheduler_sent_term;
    session->owes_term = false;
    session_review_soon(session);
    if (allocation.state == ALLOCATION_ENDING || seems_ending) {
        head_end_by_scheduler(session->head, allocation.grace);
        return;
    }
    if (owed_term)
        jobs_tell(session, MSG_SIGNAL, SIGTERM);
    if (session->end_step != ASKING_SCHEDULER)
        return;
    if (session->warning && session->verdict_kind == FAILURE_EXIT && !session->impatient &&
        session->work > 0)
        let_others_save(session);
    else
        terminate_ranks(session);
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
    session->save_deadline = watch_timer(terminate_ranks, session);
    session->how.manner = END_WITH_TERM;
    if (session->head->batch_system)
        session->query =
            state_query_create(session->head->batch_system, on_allocation_state, session);
}
