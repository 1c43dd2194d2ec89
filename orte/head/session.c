/* One client of the head. For an mpirun: its jobs' input, signals, ending and verdict. */
#include <signal.h>
#include <unistd.h>

#include "opal/util/bounds.h"
#include "opal/util/text.h"
#include "orte/head/state.h"

#define ENDING_TICK_SECONDS 0.5
/* Beyond what the ranks are allowed, before a host that has not confirmed is named. */
#define ENDING_SLACK_SECONDS 2.0

session_t *session_find(const head_t *head, uint32_t id)
{
    session_t *session;
    DL_SEARCH_SCALAR(head->sessions, session, id, id);
    return session;
}

void session_tell(session_t *session, const char *format, ...)
{
    if (!session->link)
        return;
    va_list arguments;
    va_start(arguments, format);
    char *line = xvasprintf(format, arguments);
    va_end(arguments);
    packer_t message = message_begin(MSG_NOTICE);
    pack_text(&message, line);
    link_send(session->link, &message);
    free(line);
}

static void let_go_of_stdio(session_t *session)
{
    console_destroy(session->console);
    session->console = NULL;
    for (size_t i = 0; i < RENDEZVOUS_FDS; i++)
        fd_close(&session->fds[i]);
}

void session_finish(session_t *session, int status, const char *output)
{
    session->state = FINISHED;
    let_go_of_stdio(session);
    if (!session->link)
        return;
    packer_t message = message_begin(MSG_FINISHED);
    pack_u32(&message, (uint32_t) status);
    pack_raw(&message, output, strlen(output));
    link_send(session->link, &message);
}

static void announce_verdict(session_t *session)
{
    if (session->judged && !session->announced)
        session_tell(session, "%s", session->verdict.text);
    session->announced = session->judged;
}

static void conclude(session_t *session)
{
    head_t *head = session->head;
    watch_t *timers[] = {session->ending_tick, session->timeout, session->watchdog,
                         session->reminder};
    for (size_t i = 0; i < COUNT_OF(timers); i++)
        timer_cancel(timers[i]);
    names_forget_session(head, session->id);
    if (session->submission.timing)
        timing_report(session);
    announce_verdict(session);
    session_finish(session, session->judged ? session->verdict.status : 0, "");
    head->stopping |= !head->plan->dvm_name;
    head_exit_if_idle(head);
}

static void session_destroy(session_t *session)
{
    DL_DELETE(session->head->sessions, session);
    let_go_of_stdio(session);
    watch_t *timers[] = {session->review, session->ending_tick, session->timeout, session->watchdog,
                         session->reminder};
    for (size_t i = 0; i < COUNT_OF(timers); i++)
        watch_destroy(timers[i]);
    submission_clear(&session->submission);
    free(session);
}

static void review(void *context)
{
    session_t *session = context;
    if (session->state == ACTIVE && session->work == 0) {
        console_flush(session->console);
        if (console_is_idle(session->console))
            conclude(session);
    }
    if (session->state != ACTIVE && !session->link)
        session_destroy(session);
}

void session_review_soon(session_t *session)
{
    watch_trigger(session->review);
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

static void discard_output(session_t *session)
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
    announce_verdict(session);
    if (session->impatient && is_writing && (is_late || !session->output_moved))
        discard_output(session);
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

static void take_interrupt(session_t *session, int number)
{
    problem_t why;
    problem_set(&why, STATUS_SIGNAL_BASE + number, "got %s, so the job was ended",
                signal_name(number));
    if (session->state == AWAITING_DAEMONS) {
        head_stop(session->head, &why);
    } else if (session->state == ACTIVE) {
        bool is_repeated = session->impatient && number != SIGTERM; /* Slurm sends that one twice */
        session_abort(session, &why);
        if (is_repeated || number == SIGQUIT)
            jobs_tell(session, MSG_END, true);
    }
}

void session_ask_for_input(session_t *session)
{
    if (!session->link)
        return;
    packer_t message = message_begin(MSG_WANT_INPUT);
    link_send(session->link, &message);
}

static void take_input(session_t *session, span_t chunk)
{
    const head_job_t *job = job_find(session->head, session->first_job);
    if (!job || job->job->options.stdin_rank == RANK_NONE)
        return;
    bool to_all = job->job->options.stdin_rank == RANK_ALL;
    packer_t message = message_for_job(MSG_INPUT, job->id);
    pack_raw(&message, chunk.data, chunk.size);
    router_send(session->head->router,
                to_all ? DAEMON_ALL : job->job->map.host[job->job->options.stdin_rank], &message);
    session->input_pending = to_all ? job->job->roster.host_count : 1;
    session->input_wanted = false;
}

static void on_disposed(void *context, uint32_t job, uint32_t daemon, size_t cost)
{
    session_t *session = context;
    session->output_moved = true;
    job_return_credit(session->head, job, daemon, cost);
    if (session->work == 0)
        session_review_soon(session);
}

static void on_output_failed(void *context, const problem_t *problem)
{
    session_t *session = context;
    if (session->judged && session->verdict.status == 0) /* MPI_Abort with 0 is no success now */
        session->judged = session->announced = false;
    session_fail(session, FAILURE_OTHER, problem);
}

static void take_submission(session_t *session, unpacker_t *in)
{
    static const console_handlers_t handlers = {on_disposed, on_output_failed};
    head_t *head = session->head;
    submission_t *submission = &session->submission;
    submission_unpack(in, submission);
    session->state = ACTIVE;
    session->timing.submitted = loop_now();
    session->console =
        console_create(&session->fds[STDOUT_FILENO], &submission->console, &handlers, session);
    session->fds[STDOUT_FILENO] = session->fds[STDERR_FILENO] = -1;
    session->ending_tick = watch_timer(on_ending_tick, session);
    session->timeout = watch_timer(status_report_timeout, session);
    watchdog_init(session);
    if (in->failed) {
        session_abort(
            session,
            &(problem_t){STATUS_RUNTIME,
                         "the standing daemons are of another version of Rollcall; restart them"});
    } else if (head->stopping || (!head->plan->dvm_name && session->id != head->owner)) {
        session_abort(session,
                      head->failure.status
                          ? &head->failure
                          : &(problem_t){STATUS_RUNTIME, "these daemons take no more jobs"});
    } else {
        if (submission->timeout > 0)
            timer_set(session->timeout, submission->timeout);
        order_add(session, &submission->request, (proc_t){0}, DAEMON_HEAD);
    }
}

static void take_first_request(session_t *session, message_t *message)
{
    head_t *head = session->head;
    if (message->type == MSG_SUBMIT) {
        take_submission(session, &message->body);
        return;
    }
    let_go_of_stdio(session);
    if (message->type == MSG_STATUS) {
        status_send_to_client(session, unpack_u8(&message->body));
    } else if (message->type == MSG_STOP) {
        session->state = AWAITING_EXIT;
        head_stop(head, &(problem_t){STATUS_RUNTIME,
                                     "the standing daemons were stopped, so the job was ended"});
    } else if (message->type == MSG_AWAIT) {
        session->state = AWAITING_DAEMONS;
        if (head->stopping)
            head_stop(head, &head->failure);
        else if (head->coming == 0)
            session_finish(session, 0, "");
    }
}

static void on_message(void *context, message_t *message)
{
    session_t *session = context;
    if (message->type == MSG_HEARTBEAT)
        link_send_frame(session->link, message->frame);
    else if (session->state == CONNECTED)
        take_first_request(session, message);
    else if (message->type == MSG_INTERRUPT)
        take_interrupt(session, (int) unpack_below(&message->body, NSIG));
    else if (message->type == MSG_SIGNAL)
        jobs_tell(session, MSG_SIGNAL, unpack_u32(&message->body));
    else if (message->type == MSG_INPUT)
        take_input(session, message->body.rest);
}

static void on_closed(void *context, const char *why)
{
    static const problem_t gone = {STATUS_RUNTIME, "mpirun has gone"};
    session_t *session = context;
    link_destroy(session->link);
    session->link = NULL;
    if (session->state == ACTIVE) {
        session_abort(session, &gone);
        discard_output(session);
    } else if (session->id == session->head->owner && session->state != FINISHED) {
        head_stop(session->head, &gone);
    }
    session_review_soon(session);
}

void session_admit(void *context, link_t *link, int fds[RENDEZVOUS_FDS])
{
    static const link_handlers_t handlers = {on_message, on_closed};
    head_t *head = context;
    session_t *session = NEW(session_t);
    *session = (session_t){.head = head,
                           .id = ++head->last_session,
                           .link = link,
                           .fds = {fds[0], fds[1], fds[2]},
                           .review = watch_timer(review, session)};
    DL_APPEND(head->sessions, session);
    link_listen(link, MAX_FRAME_BYTES, &handlers, session);
}
