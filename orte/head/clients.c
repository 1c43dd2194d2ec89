#include "orte/head/clients.h"

#include "opal/util/bounds.h"
#include "opal/util/text.h"
#include "orte/features/attach/head.h"
#include "orte/features/bench/head.h"
#include "orte/features/doctor/head.h"
#include "orte/head/report/inquiries.h"

enum { FIRST_CLIENT = 1 };

typedef struct {
    clients_t *all;
    uint32_t id;
    enum {
        CONNECTED,
        IN_SESSION,
        ATTACHED,
        BENCHING,
        AWAITING_DAEMONS,
        AWAITING_DIAGNOSIS,
        AWAITING_REPORT,
        AWAITING_EXIT,
        ANSWERED
    } state;
    connection_t *connection;
    client_stdio_t stdio; /* while it is CONNECTED */
    session_t *session;
    attachment_t attachment;
    bench_t *bench;
    UT_hash_handle hh;
} client_t;

struct clients {
    const head_parts_t *head;
    const clients_handlers_t *handlers;
    void *context;
    client_t *table;
    uint32_t last_id;
    inquiries_t *inquiries;
    state_query_t *query; /* NULL without a scheduler */
    watch_t *sweeper;
    failure_t refusal; /* its detail is NULL until the fleet stops */
};

#define FOR_EACH_CLIENT(client, clients)                                                           \
    for (client_t * (client) = (clients)->table; client; (client) = (client)->hh.next)

static const failure_t no_more_jobs = {FAILURE_REQUEST, .status = STATUS_RUNTIME,
                                       .detail = "these daemons take no more jobs"};

static client_t *find(const clients_t *clients, uint32_t id)
{
    client_t *client;
    HASH_FIND(hh, clients->table, &id, sizeof id, client);
    return client;
}

static void answer(client_t *client, int status, const char *output)
{
    client->state = ANSWERED;
    client_stdio_close(&client->stdio);
    connection_finish(client->connection, status, output);
    watch_trigger(client->all->sweeper);
}

static void turn_away(client_t *client, const failure_t *why)
{
    char *text = failure_describe(why, client->all->head->fleet, 1);
    connection_tell(client->connection, "%s", text);
    answer(client, failure_exit_status(why), "");
    free(text);
}

static void stop_fleet(const clients_t *clients, const failure_t *why)
{
    clients->handlers->stop(clients->context, why);
}

/* The scheduler */

static void revoke_all(clients_t *clients, const allocation_state_t *allocation)
{
    const char *title = platform_scheduler(clients->head->platform)->title;
    problem_t cause;
    if (*allocation->failed_nodes)
        problem_set(&cause, STATUS_RUNTIME, "%s is ending the job after a node failure on %s",
                    title, allocation->failed_nodes);
    else
        problem_set(
            &cause, STATUS_SIGNAL_BASE + SIGTERM,
            "%s is ending the job with SIGTERM: it was cancelled, requeued or preempted, or "
            "has reached its time limit",
            title);
    failure_t why = failure_of_problem(FAILURE_REVOKED, &cause);
    FOR_EACH_CLIENT (client, clients)
        if (client->session)
            session_revoke(client->session, &why, allocation->grace);
    stop_fleet(clients, &why);
}

static void on_allocation_state(void *context, allocation_state_t allocation)
{
    clients_t *clients = context;
    if (allocation.state == ALLOCATION_ENDING)
        revoke_all(clients, &allocation);
    FOR_EACH_CLIENT (client, clients)
        if (client->session)
            session_review(client->session);
}

static void take_scheduler_signal(clients_t *clients, int number)
{
    FOR_EACH_CLIENT (client, clients)
        if (client->session)
            session_note_signal(client->session, number);
    if (number == SIGTERM && clients->query && !clients->refusal.detail)
        state_query_request(clients->query, 0);
}

/* Sessions */

static void on_revoked(void *context, const allocation_state_t *allocation)
{
    revoke_all(((client_t *) context)->all, allocation);
}

static bool is_consulting(void *context)
{
    return state_query_is_pending(((client_t *) context)->all->query);
}

static void on_finished(void *context, int status)
{
    client_t *client = context;
    session_destroy(client->session);
    client->session = NULL;
    answer(client, status, "");
    if (!client->all->head->fleet->standing)
        stop_fleet(client->all, &no_more_jobs);
}

static void take_submission(client_t *client, message_t *message)
{
    static const session_handlers_t handlers = {on_revoked, is_consulting, on_finished};
    const clients_t *clients = client->all;
    if (!same_text(message->submit.version, PACKAGE_VERSION)) {
        connection_tell(
            client->connection,
            "this is Rollcall %.32s, but the standing daemons are Rollcall " PACKAGE_VERSION
            "; stop them, and start them again",
            message->submit.version);
        answer(client, STATUS_RUNTIME, "");
    } else if (clients->refusal.detail ||
               (!clients->head->fleet->standing && client->id != FIRST_CLIENT)) {
        turn_away(client, clients->refusal.detail ? &clients->refusal : &no_more_jobs);
    } else {
        client->state = IN_SESSION;
        client->session =
            session_create(clients->head, (owner_t){client->id, .connection = client->connection},
                           message->submit.submission, &client->stdio, &handlers, client);
        session_start(client->session);
    }
}

/* Other requests */

static void on_reported(void *clients, uint32_t id, const char *report)
{
    client_t *client = find(clients, id);
    if (client)
        answer(client, 0, report);
}

static void take_kill(client_t *client, const message_t *request)
{
    const client_t *victim = find(client->all, request->kill.session);
    if (victim && victim->session)
        session_kill(victim->session, request->kill.signal);
    answer(client, 0, "");
}

static void attach(client_t *client, const attach_t *request)
{
    problem_t problem;
    client->state = ATTACHED;
    if (attachment_open(&client->attachment, client->all->head->jobs, client->id, request,
                        &problem))
        return;
    failure_t why = failure_of_problem(FAILURE_REQUEST, &problem);
    turn_away(client, &why);
}

static void take_debugger_report(client_t *client, const message_t *report)
{
    if (!client || client->state != ATTACHED)
        return;
    if (report->type == MSG_SCREEN &&
        connection_backlog(client->connection) > MAX_DEBUGGER_BACKLOG) {
        attachment_pass_on(&client->attachment, client->all->head->jobs,
                           &(message_t){.type = MSG_HANG_UP});
        connection_tell(client->connection, "gdb was ended, as its output is not being read");
        answer(client, STATUS_RUNTIME, "");
        return;
    }
    if (report->type == MSG_SCREEN) {
        connection_send(client->connection, report);
        return;
    }
    span_t why = report->finished.output;
    if (why.size > 0)
        connection_tell(client->connection, "%.*s", (int) why.size, (const char *) why.data);
    answer(client, report->finished.status, "");
}

static void on_checks(void *context, answer_t *checks)
{
    client_t *client = context;
    size_t problems;
    char *report = diagnosis_write(client->all->head, checks, &problems);
    if (client->state == AWAITING_DIAGNOSIS)
        answer(client, problems > 0, report);
    free(report);
    stop_fleet(client->all, &no_more_jobs);
}

static void stop_and_await_exit(client_t *client)
{
    client->state = AWAITING_EXIT;
    stop_fleet(client->all, &(failure_t){.kind = FAILURE_DVM_STOPPED});
}

static void take_first_request(client_t *client, message_t *message)
{
    clients_t *clients = client->all;
    if (message->type == MSG_SUBMIT) {
        take_submission(client, message);
        return;
    }
    client_stdio_close(&client->stdio);
    if (message->type == MSG_STATUS) {
        client->state = AWAITING_REPORT;
        inquiries_take(clients->inquiries, client->id, message);
    } else if (message->type == MSG_KILL) {
        take_kill(client, message);
    } else if (message->type == MSG_ATTACH) {
        attach(client, &message->attach);
    } else if (message->type == MSG_STOP) {
        stop_and_await_exit(client);
    } else if (clients->refusal.detail) {
        turn_away(client, &clients->refusal);
    } else if (message->type == MSG_DIAGNOSE && client->id == FIRST_CLIENT) {
        client->state = AWAITING_DIAGNOSIS;
        if (queue_is_open(clients->head->queue))
            diagnosis_ask(clients->head, on_checks, client);
    } else if (message->type == MSG_BENCH && client->id == FIRST_CLIENT) {
        client->state = BENCHING;
        client->bench = bench_create(clients->head, client->connection);
        if (queue_is_open(clients->head->queue))
            bench_note_ready(client->bench);
    } else if (queue_is_open(clients->head->queue)) {
        answer(client, message->type == MSG_AWAIT ? 0 : STATUS_RUNTIME, "");
    } else {
        client->state = AWAITING_DAEMONS;
    }
}

static void on_message(void *context, message_t *message)
{
    client_t *client = context;
    if (client->state == CONNECTED)
        take_first_request(client, message);
    else if (client->state == IN_SESSION)
        session_take_request(client->session, message);
    else if (client->state == ATTACHED && message->type == MSG_KEYS)
        attachment_pass_on(&client->attachment, client->all->head->jobs, message);
    else if (client->state == BENCHING && message->type == MSG_TRIAL)
        bench_take_trial(client->bench, &message->trial);
    else if (client->state == BENCHING && message->type == MSG_STOP)
        stop_and_await_exit(client);
}

static void on_closed(void *context, const char *why)
{
    client_t *client = context;
    bool had_started_head = client->id == FIRST_CLIENT && client->state != ANSWERED;
    watch_trigger(client->all->sweeper);
    if (client->session) {
        session_note_client_gone(client->session);
        return;
    }
    if (client->state == ATTACHED)
        attachment_pass_on(&client->attachment, client->all->head->jobs,
                           &(message_t){.type = MSG_HANG_UP});
    client->state = ANSWERED;
    if (had_started_head)
        stop_fleet(client->all, &(failure_t){.kind = FAILURE_CLIENT_GONE});
}

static void client_destroy(client_t *client)
{
    reducer_cancel(client->all->head->reducer, client);
    if (client->session)
        session_destroy(client->session);
    bench_destroy(client->bench);
    client_stdio_close(&client->stdio);
    connection_destroy(client->connection);
    free(client);
}

static void sweep(void *context)
{
    clients_t *clients = context;
    client_t *client, *next;
    HASH_ITER (hh, clients->table, client, next) {
        if (client->state == ANSWERED && !connection_is_open(client->connection)) {
            HASH_DEL(clients->table, client);
            client_destroy(client);
        }
    }
    clients->handlers->changed(clients->context);
}

clients_t *clients_create(const head_parts_t *head, const clients_handlers_t *handlers,
                          void *context)
{
    const scheduler_t *scheduler = platform_scheduler(head->platform);
    clients_t *clients = NEW(clients_t);
    *clients = (clients_t){
        head,
        handlers,
        context,
        .inquiries = inquiries_create(head, on_reported, clients),
        .query = scheduler ? state_query_create(head->loop, scheduler, on_allocation_state, clients)
                           : NULL,
        .sweeper = watch_timer(head->loop, sweep, clients)};
    return clients;
}

void clients_destroy(clients_t *clients)
{
    HASH_DESTROY(clients->table, client_destroy);
    inquiries_destroy(clients->inquiries);
    state_query_destroy(clients->query);
    watch_destroy(clients->sweeper);
    failure_clear(&clients->refusal);
    free(clients);
}

void clients_admit(clients_t *clients, link_t *link, client_stdio_t stdio)
{
    static const link_handlers_t handlers = {.message = on_message, .closed = on_closed};
    client_t *client = NEW(client_t);
    *client = (client_t){clients, ++clients->last_id, CONNECTED,
                         connection_create(link, &handlers, client), .stdio = stdio};
    HASH_ADD(hh, clients->table, id, sizeof client->id, client);
}

bool clients_are_idle(const clients_t *clients)
{
    FOR_EACH_CLIENT (client, clients)
        if (client->session || (client->state == CONNECTED && client->id == FIRST_CLIENT))
            return false;
    return clients->last_id >= FIRST_CLIENT;
}

void clients_tell(const clients_t *clients, const char *line)
{
    FOR_EACH_CLIENT (client, clients)
        if (client->session || client->state == AWAITING_DAEMONS || client->id == FIRST_CLIENT)
            connection_tell(client->connection, "%s", line);
}

void clients_take_report(clients_t *clients, message_t *report)
{
    running_job_t *job = jobs_find(clients->head->jobs, report->job);
    if (report->type == MSG_REPORT || (report->type == MSG_PROCESSES && job))
        inquiries_take(clients->inquiries, 0, report);
    else if (report->type == MSG_SCREEN || report->type == MSG_DETACHED)
        take_debugger_report(find(clients, report->request), report);
    else if (report->type == MSG_SIGNALLED)
        take_scheduler_signal(clients, report->signal);
    else if (job)
        session_take_report(find(clients, job->owner->session)->session, job, report);
    else if (report->request)
        overlay_reply(clients->head->overlay, (requester_t){report->source, report->request},
                      &(reply_t){.status = REPLY_FAILED});
}

void clients_note_ready(clients_t *clients)
{
    FOR_EACH_CLIENT (client, clients)
        if (client->state == AWAITING_DAEMONS)
            answer(client, 0, "");
        else if (client->state == AWAITING_DIAGNOSIS)
            diagnosis_ask(clients->head, on_checks, client);
        else if (client->state == BENCHING)
            bench_note_ready(client->bench);
}

void clients_lose_host(clients_t *clients, const failure_t *why)
{
    FOR_EACH_CLIENT (client, clients)
        if (client->session)
            session_lose_host(client->session, why);
        else if (client->state == ATTACHED && client->attachment.daemon == why->host)
            turn_away(client, why);
}

void clients_stop(clients_t *clients, const failure_t *why)
{
    if (!clients->refusal.detail)
        clients->refusal = failure_copy(why);
    FOR_EACH_CLIENT (client, clients) {
        if (client->session)
            session_stop(client->session, why);
        else if (client->state == AWAITING_DAEMONS || client->state == AWAITING_DIAGNOSIS ||
                 client->state == BENCHING)
            turn_away(client, &clients->refusal);
    }
    watch_trigger(clients->sweeper);
}

void clients_note_exit(clients_t *clients)
{
    FOR_EACH_CLIENT (client, clients) {
        if (client->state == AWAITING_EXIT)
            answer(client, 0, "");
        else if (client->state == CONNECTED &&
                 clients->head->fleet->standing) /* its request is on its way */
            turn_away(client, &clients->refusal);
        connection_flush(client->connection);
    }
}
