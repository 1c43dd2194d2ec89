/* Relays between a `rollcall attach` and the debugger that a daemon runs for it.  */

#include "opal/util/bounds.h"
#include "orte/features/attach/attach.h"
#include "orte/head/parts.h"
#include "orte/hooks/hooks.h"

typedef struct {
    const head_parts_t *head;
    connection_t *connection;
    uint32_t job, daemon;
} attachment_t;

static void pass_on(void *context, message_t *message)
{
    const attachment_t *attachment = context;
    const running_job_t *job = jobs_find(attachment->head->jobs, attachment->job);
    message->request = connection_id(attachment->connection);
    if (job)
        job_tell(job, attachment->daemon, *message);
}

static void hang_up(void *attachment)
{
    pass_on(attachment, &(message_t){.type = MSG_HANG_UP});
}

static void on_lost_host(void *context, const failure_t *why)
{
    const attachment_t *attachment = context;
    if (why->host == attachment->daemon)
        connection_refuse(attachment->connection, why, attachment->head->fleet);
}

static const client_role_t role = {.lost_host = on_lost_host, .gone = hang_up, .destroy = free};

static bool find_rank(attachment_t *attachment, const attach_t *request, problem_t *problem)
{
    const jobs_t *jobs = attachment->head->jobs;
    const running_job_t *job = jobs_next(jobs, NULL, NULL);
    while (job && (job->owner->session != request->session || job->number != request->job_number))
        job = jobs_next(jobs, NULL, job);
    if (!job)
        return fail_with(problem, STATUS_RUNTIME, "that job is not running");
    const map_t *map = &job->description->map;
    if (request->rank >= map->size)
        return refuse(problem, "there is no rank %u; the ranks are 0-%u", request->rank,
                      map->size - 1);
    attachment->job = job->description->id;
    attachment->daemon = map->host[request->rank];
    return job_is_busy_on(job, attachment->daemon) ||
           fail_with(problem, STATUS_RUNTIME, "that rank is not running");
}

static void on_attach(void *context, message_t *message)
{
    static const handler_t later[] = {{MSG_KEYS, pass_on}, {0}};
    const head_parts_t *head = context;
    connection_t *connection = clients_find(head->clients, message->source);
    attachment_t *attachment =
        xmemdup(&(attachment_t){.head = head, .connection = connection}, sizeof *attachment);
    connection_set_role(connection, &role, attachment);
    problem_t problem;
    if (find_rank(attachment, message->payload, &problem)) {
        dispatcher_add(connection_dispatcher(connection), later, attachment);
        pass_on(attachment, message);
    } else {
        connection_tell(connection, "%s", problem.text);
        connection_finish(connection, problem.status, "");
    }
}

/* NULL if the client has gone. */
static attachment_t *find_attachment(const head_parts_t *head, const message_t *message)
{
    const connection_t *connection = clients_find(head->clients, message->request);
    void *attachment;
    return connection && connection_role(connection, &attachment) == &role ? attachment : NULL;
}

static void on_screen(void *head, message_t *message)
{
    attachment_t *attachment = find_attachment(head, message);
    if (attachment && connection_backlog(attachment->connection) > MAX_DEBUGGER_BACKLOG) {
        hang_up(attachment);
        connection_tell(attachment->connection, "gdb was ended, as its output is not being read");
        connection_finish(attachment->connection, STATUS_RUNTIME, "");
    } else if (attachment) {
        connection_send(attachment->connection, message);
    }
}

static void on_detached(void *head, message_t *message)
{
    const attachment_t *attachment = find_attachment(head, message);
    span_t why = message->finished.output;
    if (attachment && why.size > 0)
        connection_tell(attachment->connection, "%.*s", (int) why.size, (const char *) why.data);
    if (attachment)
        connection_finish(attachment->connection, message->finished.status, "");
}

static const handler_t from_clients[] = {{MSG_ATTACH, on_attach}, {0}};
static const handler_t from_daemons[] = {{MSG_SCREEN, on_screen}, {MSG_DETACHED, on_detached}, {0}};

HEAD_HOOKS(attach, .from_clients = from_clients, .from_daemons = from_daemons)
