/* Carries out errmgr.c's decisions for one mpirun, by the table `life`. After a failure in RUNNING,
 * the session asks the scheduler, if there is one, before ending the ranks, so that they do not get
 * SIGTERM from both. The status is given once, by the only row that leads to FINISHED. Only
 * on_review raises that row's event or a restart, and only when no job is queued or running, all
 * output is written or dropped, and no answer from the scheduler is due. */
#include "orte/head/session/session.h"

#include "opal/util/machine.h"
#include "opal/util/text.h"
#include "orte/daemon/signals.h"
#include "orte/head/report/report.h"
#include "orte/head/report/roll.h"
#include "orte/head/report/status.h"
#include "orte/head/session/teardown.h"

enum {
    QUEUED = 1 << 0,
    RUNNING = 1 << 1,
    CONSULTING = 1 << 2, /* a job has failed; is the scheduler the cause? */
    SAVING = 1 << 3,     /* a rank has ended after a warning signal; the others may finish */
    ENDING = 1 << 4,     /* we are ending the ranks */
    REVOKED = 1 << 5,    /* the scheduler is ending the ranks */
    FINISHED = 1 << 6,
    FAILING = CONSULTING | SAVING | ENDING,
};

enum {
    LAUNCHED = 1 << 0,
    FAILED = 1 << 1,
    ABORTED = 1 << 2,
    ALLOCATION_GOES_ON = 1 << 3,
    OTHERS_MAY_SAVE = 1 << 4,
    TIME_TO_SAVE_UP = 1 << 5,
    ALLOCATION_ENDS = 1 << 6,
    NOTHING_LEFT = 1 << 7,
    ATTEMPT_FAILED = 1 << 8, /* nothing is left, and the job may start again */
};

struct session {
    const head_parts_t *head;
    const session_handlers_t *handlers;
    void *context;
    submission_t submission;
    connection_t *connection;
    machine_t life;
    job_set_t *job_set;
    root_cause_t *root_cause;
    teardown_t *teardown;
    report_t *timeout_report; /* while it is being made */
    watch_t *reviewer, *timeout, *save_deadline;
    double signalled_at; /* when the ranks were last passed a signal, or 0 */
    int earlier_status;  /* of the attempt before this one */
    bool lacks_input;    /* stdin cannot be replayed for another attempt */
    bool was_terminated; /* mpirun or a daemon has had SIGTERM from outside */
    struct {
        state_query_t *query; /* NULL without a scheduler */
        double delay;         /* before the next question */
        double grace;
        int warning;    /* the last warning signal that the ranks were sent, or 0 */
        bool sent_term; /* to mpirun or to a daemon */
        bool owes_term; /* mpirun got SIGTERM, and the ranks may not have */
    } scheduler;
};

static void end_ranks(void *context)
{
    const session_t *session = context;
    timer_cancel(session->save_deadline);
    teardown_begin(session->teardown,
                   (ending_t){.manner = END_WITH_TERM, .is_patient = session->was_terminated});
}

/* A scheduler that is ending the job signals the ranks itself. */
static void consult_scheduler(void *context)
{
    session_t *session = context;
    job_set_close(session->job_set);
    if (session->scheduler.query)
        state_query_request(session->scheduler.query, session->scheduler.delay);
    else
        machine_raise(&session->life, ALLOCATION_GOES_ON);
}

static void let_others_save(void *context)
{
    const session_t *session = context;
    double seconds = session->submission.options.params.errmgr_save_timeout;
    root_cause_announce(session->root_cause);
    connection_tell(
        session->connection,
        "the ranks have had %s, so the others have %g s to finish (errmgr_save_timeout)",
        signal_name(session->scheduler.warning), seconds);
    timer_set(session->save_deadline, seconds);
}

static void await_scheduler(void *context)
{
    const session_t *session = context;
    timer_cancel(session->save_deadline);
    teardown_begin(session->teardown, (ending_t){.manner = END_BY_SCHEDULER,
                                                 .scheduler_grace = session->scheduler.grace});
}

static void conclude(void *context)
{
    const session_t *session = context;
    job_set_conclude(session->job_set, session->root_cause);
    root_cause_announce(session->root_cause);
    if (session->lacks_input)
        connection_tell(session->connection,
                        "the job is not started again, as its input cannot be replayed: %s; "
                        "give it a file for stdin",
                        streams_input_loss(job_set_streams(session->job_set)));
    session->handlers->finished(session->context, root_cause_status(session->root_cause));
}

static void restart(void *context)
{
    session_t *session = context;
    root_cause_announce(session->root_cause);
    session->earlier_status = root_cause_status(session->root_cause);
    session->was_terminated = false;
    teardown_cancel(session->teardown);
    timer_cancel(session->save_deadline);
    connection_tell(session->connection, "starting the job again (restart %u of %u)",
                    job_set_owner(session->job_set)->restart_count + 1,
                    session->submission.restarts);
    job_set_restart(session->job_set, session->root_cause);
    root_cause_reset(session->root_cause);
}

/* clang-format off */
static const transition_t life[] = {
    {QUEUED,                     LAUNCHED,                  NULL,              RUNNING},
    {QUEUED,                     FAILED | ABORTED,          end_ranks,         ENDING},
    {RUNNING,                    FAILED | ABORTED,          consult_scheduler, CONSULTING},
    {CONSULTING,                 ALLOCATION_GOES_ON,        end_ranks,         ENDING},
    {CONSULTING,                 OTHERS_MAY_SAVE,           let_others_save,   SAVING},
    {SAVING,                     TIME_TO_SAVE_UP | ABORTED, end_ranks,         ENDING},
    {QUEUED | RUNNING | FAILING, ALLOCATION_ENDS,           await_scheduler,   REVOKED},
    {RUNNING | FAILING,          ATTEMPT_FAILED,            restart,           QUEUED},
    {~FINISHED,                  NOTHING_LEFT,              conclude,          FINISHED},
    {0},
};
/* clang-format on */

static uint32_t job_number(const session_t *session, uint32_t id)
{
    const running_job_t *job = jobs_find(session->head->jobs, id);
    return job ? job->number : 1;
}

/* When all processes get the signal at once, a rank's death may be the first news. */
static void note_termination(session_t *session)
{
    bool is_late_news = !session->was_terminated && machine_is_in(&session->life, ENDING);
    session->was_terminated = true;
    if (is_late_news)
        end_ranks(session);
}

static void carry_out(session_t *session, decision_t decision, const failure_t *failure,
                      running_job_t *job)
{
    if (decision.reaction == REACT_TOLERATE) {
        root_cause_tolerate(session->root_cause, failure, job_number(session, failure->job));
    } else if (decision.reaction == REACT_SURVIVE) {
        root_cause_survive(session->root_cause, failure, job);
    } else if (decision.reaction == REACT_WATCH) {
        job_set_check_exit(session->job_set, job, failure);
    } else if (decision.reaction == REACT_REFUSE_SPAWN) {
        job_set_refuse_spawn(session->job_set, job, failure);
    } else if (decision.reaction != REACT_IGNORE) {
        root_cause_consider(session->root_cause, failure, job_number(session, failure->job));
        if (errmgr_is_termination(failure))
            note_termination(session);
        if (decision.reaction == REACT_ABORT)
            teardown_hurry(session->teardown);
        session->scheduler.delay = decision.consult_delay;
        machine_raise(&session->life, decision.reaction == REACT_ABORT ? ABORTED : FAILED);
    }
}

static void fail(void *context, const failure_t *failure, running_job_t *job)
{
    session_t *session = context;
    situation_t situation = {.options = &session->submission.options,
                             .stage = job ? job_stage(job) : JOB_RUNNING,
                             .can_outlive_ranks = job && job_can_outlive_ranks(job) &&
                                                  machine_is_in(&session->life, RUNNING)};
    failure_t refined = *failure;
    if (failure->kind == FAILURE_REFUSED && session->earlier_status) /* this attempt never ran */
        refined.status = session->earlier_status;
    carry_out(session, errmgr_decide(&refined, &situation), &refined, job);
}

void session_stop(session_t *session, const failure_t *why)
{
    situation_t situation = {
        .options = &session->submission.options, .stage = JOB_RUNNING, .fleet_is_stopping = true};
    if (!machine_is_in(&session->life, REVOKED))
        carry_out(session, errmgr_decide(why, &situation), why, NULL);
}

void session_revoke(session_t *session, const failure_t *why, double grace)
{
    if (machine_is_in(&session->life, REVOKED))
        return;
    root_cause_consider(session->root_cause, why, 1);
    session->scheduler.grace = grace;
    machine_raise(&session->life, ALLOCATION_ENDS);
}

void session_lose_host(session_t *session, const failure_t *why)
{
    if (job_set_lose_host(session->job_set, why) || session->head->fleet->standing ||
        inventory_is_leaving(session->head->inventory, why->host) ||
        !machine_is_in(&session->life, QUEUED | RUNNING))
        return;
    connection_tell(session->connection, "%s; no rank was running there, so the job goes on",
                    failure_describe(why, session->head->fleet, 1).text);
}

/* Signals, and the scheduler */

static void on_allocation_state(void *context, allocation_state_t allocation)
{
    session_t *session = context;
    bool seems_ending = allocation.state == ALLOCATION_UNKNOWN && session->scheduler.sent_term &&
                        machine_is_in(&session->life, FAILING);
    bool owed_term = session->scheduler.owes_term;
    session->scheduler.owes_term = false;
    session_review(session);
    if (allocation.state == ALLOCATION_ENDING || seems_ending) {
        session->handlers->revoked(session->context, &allocation);
        return;
    }
    if (owed_term)
        job_set_signal(session->job_set, SIGTERM);
    bool may_save = session->scheduler.warning &&
                    root_cause_lets_others_save(session->root_cause) &&
                    !teardown_is_hurried(session->teardown) && job_set_has_work(session->job_set);
    machine_raise(&session->life, may_save ? OTHERS_MAY_SAVE : ALLOCATION_GOES_ON);
}

static void note_signal_time(session_t *session, int number)
{
    if (signal_is_warning(number))
        session->signalled_at = loop_now(session->head->loop);
}

void session_note_signal(session_t *session, int number)
{
    note_signal_time(session, number);
    if (session->scheduler.query && signal_is_warning(number))
        session->scheduler.warning = number;
    session->scheduler.sent_term |= number == SIGTERM;
}

static void interrupt(session_t *session, int number)
{
    bool is_repeated =
        number == SIGINT && (teardown_is_hurried(session->teardown) || session->was_terminated);
    fail(session, &(failure_t){.kind = FAILURE_INTERRUPT, .signal = number}, NULL);
    if (is_repeated || number == SIGQUIT || number == SIGKILL)
        job_set_end(session->job_set, (ending_t){.manner = END_WITH_KILL});
}

/* Under a scheduler, SIGTERM is passed on only after asking whether the allocation is ending: if it
 * is, the scheduler signals the ranks itself. */
static void on_pass_signal(void *context, message_t *message)
{
    session_t *session = context;
    int number = message->signal;
    session_note_signal(session, number);
    if (signal_asks_to_end(number) &&
        (!session->scheduler.query || job_set_owner(session->job_set)->jobs_launched == 0)) {
        interrupt(session, number);
    } else if (number == SIGTERM) {
        session->scheduler.owes_term = true;
        state_query_request(session->scheduler.query, 0);
    } else {
        job_set_signal(session->job_set, number);
    }
}

void session_kill(session_t *session, int number)
{
    if (signal_asks_to_end(number)) {
        interrupt(session, number);
    } else {
        note_signal_time(session, number);
        job_set_signal(session->job_set, signal_for_ranks(number));
    }
}

static void on_interrupt(void *session, message_t *message)
{
    interrupt(session, message->signal);
}

void session_note_client_gone(session_t *session)
{
    fail(session, &(failure_t){.kind = FAILURE_CLIENT_GONE}, NULL);
    streams_discard(job_set_streams(session->job_set));
}

/* Timers */

static failure_t timeout_failure(const session_t *session, char detail[static 32])
{
    snprintf(detail, 32, "%g s", session->submission.timeout);
    return (failure_t){.kind = FAILURE_TIMEOUT, .detail = detail};
}

static void on_timeout_report(void *context, char *text)
{
    session_t *session = context;
    char detail[32];
    session->timeout_report = NULL;
    if (*text)
        connection_tell(session->connection, "%s", trim(text));
    failure_t failure = timeout_failure(session, detail);
    fail(session, &failure, NULL);
}

/* Records the timeout as the root cause now, but ends the ranks only after the report on them. */
static void on_timeout(void *context)
{
    session_t *session = context;
    char detail[32];
    failure_t failure = timeout_failure(session, detail);
    root_cause_consider(session->root_cause, &failure, 1);
    inquiry_t inquiry = {.kind = INQUIRY_RANKS,
                         .session = connection_id(session->connection),
                         .features = session->submission.features};
    session->timeout_report = report_start(session->head, &inquiry, on_timeout_report, session);
}

static void on_save_deadline(void *context)
{
    machine_raise(&((session_t *) context)->life, TIME_TO_SAVE_UP);
}

static void start_timeout(const session_t *session)
{
    if (session->submission.timeout > 0)
        timer_set(session->timeout, session->submission.timeout);
}

static void on_launched(void *context)
{
    session_t *session = context;
    if (machine_raise(&session->life, LAUNCHED) && session->head->fleet->standing &&
        job_set_owner(session->job_set)->restart_count == 0)
        start_timeout(session);
}

/* Ranks that end after a user's signal or a scheduler's warning have done as they were asked. */
static bool may_restart(const session_t *session)
{
    const failure_t *failure = root_cause_failure(session->root_cause);
    bool was_asked =
        session->scheduler.warning ||
        (session->signalled_at > 0 && loop_now(session->head->loop) - session->signalled_at <=
                                          session->submission.options.params.errmgr_save_timeout);
    bool has_time = session->submission.timeout == 0 || timer_is_set(session->timeout);
    const owner_t *owner = job_set_owner(session->job_set);
    return failure && has_time && machine_is_in(&session->life, RUNNING | FAILING) &&
           owner->jobs_launched > 0 && owner->restart_count < session->submission.restarts &&
           !teardown_is_hurried(session->teardown) &&
           (errmgr_merits_restart(failure, was_asked) ||
            job_set_blames_spare(session->job_set, failure));
}

static void on_review(void *context)
{
    session_t *session = context;
    bool is_consulting = state_query_is_pending(session->scheduler.query) ||
                         session->handlers->is_consulting(session->context);
    if (is_consulting || job_set_has_work(session->job_set) ||
        !streams_flush(job_set_streams(session->job_set)))
        return;
    root_cause_settle(session->root_cause);
    bool restarts = may_restart(session);
    session->lacks_input = restarts && !streams_rewind_input(job_set_streams(session->job_set));
    if (restarts && !session->lacks_input)
        machine_raise(&session->life, ATTEMPT_FAILED);
    else if (job_set_clean_up(session->job_set))
        machine_raise(&session->life, NOTHING_LEFT);
}

void session_review(session_t *session)
{
    watch_trigger(session->reviewer);
}

session_t *session_create(const head_parts_t *head, connection_t *connection,
                          submission_t *submission, const session_handlers_t *handlers,
                          void *context)
{
    static const job_set_handlers_t job_set_handlers = {on_launched, fail};
    static const handler_t from_mpirun[] = {
        {MSG_INTERRUPT, on_interrupt}, {MSG_PASS_SIGNAL, on_pass_signal}, {0}};
    session_t *session = NEW(session_t);
    *session = (session_t){.head = head,
                           .handlers = handlers,
                           .context = context,
                           .submission = *submission,
                           .connection = connection,
                           .life = {.table = life, .owner = session, .state = QUEUED},
                           .reviewer = watch_timer(head->loop, on_review, session),
                           .timeout = watch_timer(head->loop, on_timeout, session),
                           .save_deadline = watch_timer(head->loop, on_save_deadline, session)};
    *submission = (submission_t){0};
    dispatcher_add(connection_dispatcher(connection), from_mpirun, session);
    session->job_set = job_set_create(head, connection, &session->submission, session->reviewer,
                                      &job_set_handlers, session);
    session->root_cause =
        root_cause_create(head, job_set_owner(session->job_set),
                          streams_stderr_notes(job_set_streams(session->job_set)));
    session->teardown = teardown_create(head, session->job_set, session->root_cause);
    const scheduler_t *scheduler = platform_scheduler(head->platform);
    if (scheduler)
        session->scheduler.query =
            state_query_create(head->loop, scheduler, on_allocation_state, session);
    if (!head->fleet->standing) /* under standing daemons, the timeout starts at the launch */
        start_timeout(session);
    return session;
}

void session_destroy(session_t *session)
{
    report_cancel(session->timeout_report);
    state_query_destroy(session->scheduler.query);
    teardown_destroy(session->teardown);
    job_set_destroy(session->job_set);
    root_cause_destroy(session->root_cause);
    watch_destroy(session->reviewer);
    watch_destroy(session->timeout);
    watch_destroy(session->save_deadline);
    submission_clear(&session->submission);
    free(session);
}
