#include "orte/head/session/sessions.h"

#include "opal/util/text.h"
#include "orte/head/session/session.h"

typedef struct entry {
    sessions_t *all;
    connection_t *connection;
    session_t *session;
    struct entry *prev, *next;
} entry_t;

struct sessions {
    const head_parts_t *head;
    failure_fn *stop;
    void *context;
    entry_t *entries;
    int last_status;
    state_query_t *query; /* NULL without a scheduler */
};

/* The scheduler */

static void revoke_all(sessions_t *sessions, const allocation_state_t *allocation)
{
    const char *title = platform_scheduler(sessions->head->platform)->title;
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
    for (const entry_t *entry = sessions->entries; entry; entry = entry->next)
        session_revoke(entry->session, &why, allocation->grace);
    sessions->stop(sessions->context, &why);
}

static void on_allocation_state(void *context, allocation_state_t allocation)
{
    sessions_t *sessions = context;
    if (allocation.state == ALLOCATION_ENDING)
        revoke_all(sessions, &allocation);
    for (const entry_t *entry = sessions->entries; entry; entry = entry->next)
        session_review(entry->session);
}

static void on_signalled(void *context, message_t *message)
{
    const sessions_t *sessions = context;
    for (const entry_t *entry = sessions->entries; entry; entry = entry->next)
        session_note_signal(entry->session, message->signal);
    if (message->signal == SIGTERM && sessions->query &&
        !clients_are_stopped(sessions->head->clients))
        state_query_request(sessions->query, 0);
}

/* What a session calls */

static void on_revoked(void *context, const allocation_state_t *allocation)
{
    revoke_all(((entry_t *) context)->all, allocation);
}

static bool is_consulting(void *context)
{
    return state_query_is_pending(((entry_t *) context)->all->query);
}

static void end_session(entry_t *entry)
{
    if (!entry->session)
        return;
    DL_DELETE(entry->all->entries, entry);
    session_destroy(entry->session);
    entry->session = NULL;
}

static void on_finished(void *context, int status)
{
    entry_t *entry = context;
    entry->all->last_status = status;
    end_session(entry);
    connection_finish(entry->connection, status, "");
    if (!entry->all->head->fleet->standing)
        clients_dismiss_fleet(entry->all->head->clients);
}

/* The role of an mpirun's connection */

static void on_lost_host(void *context, const failure_t *why)
{
    session_lose_host(((entry_t *) context)->session, why);
}

static void on_client_gone(void *context)
{
    session_note_client_gone(((entry_t *) context)->session);
}

static void entry_destroy(void *entry)
{
    end_session(entry);
    free(entry);
}

static const client_role_t role = {.lost_host = on_lost_host,
                                   .gone = on_client_gone,
                                   .destroy = entry_destroy,
                                   .outlasts_client = true};

static void on_submit(void *context, message_t *message)
{
    static const session_handlers_t handlers = {
        .revoked = on_revoked, .is_consulting = is_consulting, .finished = on_finished};
    sessions_t *sessions = context;
    connection_t *connection = clients_find(sessions->head->clients, message->source);
    if (!same_text(message->submit.version, PACKAGE_VERSION)) {
        connection_tell(
            connection,
            "this is Rollcall %.32s, but the standing daemons are Rollcall " PACKAGE_VERSION
            "; stop them, and start them again",
            message->submit.version);
        connection_finish(connection, STATUS_RUNTIME, "");
    } else if (clients_accept(sessions->head->clients, connection)) {
        entry_t *entry =
            xmemdup(&(entry_t){.all = sessions, .connection = connection}, sizeof *entry);
        DL_APPEND(sessions->entries, entry);
        connection_set_role(connection, &role, entry);
        entry->session = session_create(sessions->head, connection, message->submit.submission,
                                        &handlers, entry);
    }
}

static void on_kill(void *context, message_t *message)
{
    const sessions_t *sessions = context;
    for (const entry_t *entry = sessions->entries; entry; entry = entry->next)
        if (connection_id(entry->connection) == message->kill.session)
            session_kill(entry->session, message->kill.signal);
    connection_finish(clients_find(sessions->head->clients, message->source), 0, "");
}

sessions_t *sessions_create(const head_parts_t *head, failure_fn *stop, void *context)
{
    static const handler_t from_clients[] = {{MSG_SUBMIT, on_submit}, {MSG_KILL, on_kill}, {0}},
                           from_daemons[] = {{MSG_SIGNALLED, on_signalled}, {0}};
    sessions_t *sessions =
        xmemdup(&(sessions_t){.head = head, .stop = stop, .context = context}, sizeof *sessions);
    const scheduler_t *scheduler = platform_scheduler(head->platform);
    if (scheduler)
        sessions->query = state_query_create(head->loop, scheduler, on_allocation_state, sessions);
    clients_listen(head->clients, from_clients, sessions);
    overlay_listen(head->overlay, from_daemons, sessions);
    return sessions;
}

void sessions_destroy(sessions_t *sessions)
{
    state_query_destroy(sessions->query);
    free(sessions);
}

int sessions_last_status(const sessions_t *sessions)
{
    return sessions->last_status;
}

void sessions_stop(sessions_t *sessions, const failure_t *why)
{
    for (const entry_t *entry = sessions->entries; entry; entry = entry->next)
        session_stop(entry->session, why);
}
