/* One client of the head. For an mpirun: its submission, input, signals and output. */
#include <signal.h>
#include <unistd.h>

#include "opal/util/bounds.h"
#include "opal/util/text.h"
#include "orte/head/state.h"

session_t *session_find(const head_t *head, uint32_t id)
{
    session_t *session;
    DL_SEARCH_SCALAR(head->sessions, session, id, id);
    return session;
}

void session_tell(session_t *session, const char *format, ...)
{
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
    packer_t message = message_begin(MSG_FINISHED);
    pack_u32(&message, (uint32_t) status);
    pack_raw(&message, output, strlen(output));
    link_send(session->link, &message);
}

static void conclude(session_t *session)
{
    head_t *head = session->head;
    watch_t *timers[] = {session->save_deadline, session->ending_tick, session->timeout,
                         session->watchdog, session->reminder};
    for (size_t i = 0; i < COUNT_OF(timers); i++)
        timer_cancel(timers[i]);
    names_forget_session(head, session->id);
    if (session->submission.timing)
        timing_report(session);
    session_announce_verdict(session);
    session_finish(session, session->judged ? session->verdict.status : 0, "");
    head->stopping |= !head->plan->dvm_name;
    head_exit_if_idle(head);
}

static void session_destroy(session_t *session)
{
    DL_DELETE(session->head->sessions, session);
    let_go_of_stdio(session);
    state_query_destroy(session->query);
    watch_t *timers[] = {session->save_deadline, session->review,   session->ending_tick,
                         session->timeout,       session->watchdog, session->reminder};
    for (size_t i = 0; i < COUNT_OF(timers); i++)
        watch_destroy(timers[i]);
    submission_clear(&session->submission);
    free(session);
}

static void review(void *context)
{
    session_t *session = context;
    bool is_asking =
        state_query_is_pending(session->query) || state_query_is_pending(session->head->query);
    if (session->state == ACTIVE && session->work == 0 && !is_asking) {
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

static void take_interrupt(session_t *session, int number)
{
    problem_t why = verdict_of_signal(number);
    if (session->state == AWAITING_DAEMONS) {
        head_stop(session->head, &why);
    } else if (session->state == ACTIVE) {
        bool is_repeated = session->impatient && number == SIGINT;
        if (number == SIGTERM || number == SIGHUP)
            session_interrupt(session, &why);
        else
            session_abort(session, &why);
        if (is_repeated || number == SIGQUIT)
            jobs_end(session, (ending_t){.manner = END_WITH_KILL});
    }
}

/* A scheduler's SIGTERM is a warning, unless it is ending the job, and then the ranks get their
 * own. */
static void take_signal(session_t *session, int number)
{
    bool asks_to_end =
        number == SIGTERM || number == SIGINT || number == SIGHUP || number == SIGQUIT;
    session_note_warning(session, number);
    if (asks_to_end && (!session->query || session->jobs_launched == 0)) {
        take_interrupt(session, number);
    } else if (number == SIGTERM) {
        session->owes_term = session->head->scheduler_sent_term = true;
        state_query_request(session->query, 0);
    } else {
        jobs_tell(session, MSG_SIGNAL, (uint32_t) number);
    }
}

void session_ask_for_input(session_t *session)
{
    link_send_bare(session->link, MSG_WANT_INPUT);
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

static bool check_version(session_t *session, const char *version)
{
    if (same_text(version, PACKAGE_VERSION))
        return true;
    session_tell(session,
                 "this is Rollcall %.32s, but the standing daemons are Rollcall " PACKAGE_VERSION
                 "; stop them, and start them again",
                 version);
    session_finish(session, STATUS_RUNTIME, "");
    return false;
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
    session->timeout = watch_timer(status_report_timeout, session);
    verdict_init(session);
    watchdog_init(session);
    if (in->failed) {
        session_abort(session, &(problem_t){STATUS_RUNTIME, "the job's description is damaged"});
    } else if (head->stopping || (!head->plan->dvm_name && session->id != head->owner)) {
        session_abort(session,
                      head->failure.status
                          ? &head->failure
                          : &(problem_t){STATUS_RUNTIME, "these daemons take no more jobs"});
    } else {
        if (submission->timeout > 0)
            timer_set(session->timeout, submission->timeout);
        order_add(session, &submission->request, (spawner_t){0});
    }
}

static void take_first_request(session_t *session, message_t *message)
{
    head_t *head = session->head;
    if (message->type == MSG_SUBMIT) {
        if (check_version(session, unpack_text(&message->body)))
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
        take_signal(session, (int) unpack_below(&message->body, NSIG));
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
        session_interrupt(session, &gone);
        session_discard_output(session);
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
