#include "orte/head/report/inquiries.h"

#include "orte/head/report/report.h"

typedef struct pending {
    inquiries_t *all;
    requester_t requester; /* for a client, its id is in place of the daemon */
    report_t *report;      /* NULL for a query, */
    uint32_t job;          /* which is about this job */
    struct pending *prev, *next;
} pending_t;

struct inquiries {
    const head_parts_t *head;
    pending_t *pending;
};

static pending_t *add_pending(inquiries_t *all, const message_t *message)
{
    pending_t *pending =
        xmemdup(&(pending_t){.all = all, .requester = requester_of(message), .job = message->job},
                sizeof *pending);
    DL_APPEND(all->pending, pending);
    return pending;
}

static void remove_pending(pending_t *pending)
{
    DL_DELETE(pending->all->pending, pending);
    free(pending);
}

static void reply(pending_t *pending, span_t data)
{
    overlay_reply(pending->all->head->overlay, pending->requester,
                  &(reply_t){.status = REPLY_OK, .data = data});
    remove_pending(pending);
}

static void answer_client(void *context, char *text)
{
    pending_t *pending = context;
    connection_t *connection = clients_find(pending->all->head->clients, pending->requester.daemon);
    if (connection)
        connection_finish(connection, 0, text);
    remove_pending(pending);
}

static void on_status(void *context, message_t *message)
{
    pending_t *pending = add_pending(context, message);
    pending->report = report_start(pending->all->head, &message->inquiry, answer_client, pending);
}

static void answer_daemon(void *pending, char *text)
{
    reply(pending, span_of_text(text));
}

static void on_report(void *context, message_t *message)
{
    pending_t *pending = add_pending(context, message);
    pending->report = report_start(pending->all->head, &message->inquiry, answer_daemon, pending);
}

static void answer_query(void *context, void *answer)
{
    pending_t *pending = context;
    const roll_answer_t *roll = answer;
    roll_answer_t processes = {0};
    for (size_t i = 0; i < roll->rank_count; i++)
        if (roll->ranks[i].proc.job == pending->job)
            *APPEND(processes.ranks, processes.rank_count) = roll->ranks[i];
    bytes_t *encoded = payload_encode(&roll_call_question.answer, &processes);
    reply(pending, span_of(encoded));
    bytes_unref(encoded);
    free(processes.ranks);
}

static void on_processes(void *context, message_t *message)
{
    inquiries_t *all = context;
    roll_call(all->head->reducer, false, answer_query, add_pending(all, message));
}

inquiries_t *inquiries_create(const head_parts_t *head)
{
    static const handler_t from_clients[] = {{MSG_STATUS, on_status}, {0}},
                           from_daemons[] = {
                               {MSG_REPORT, on_report}, {MSG_PROCESSES, on_processes}, {0}};
    inquiries_t *all = xmemdup(&(inquiries_t){.head = head}, sizeof *all);
    clients_listen(head->clients, from_clients, all);
    overlay_listen(head->overlay, from_daemons, all);
    return all;
}

void inquiries_destroy(inquiries_t *all)
{
    pending_t *pending, *next;
    DL_FOREACH_SAFE (all->pending, pending, next) {
        reducer_cancel(all->head->reducer, pending);
        report_cancel(pending->report);
        free(pending);
    }
    free(all);
}
