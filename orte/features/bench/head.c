/* Has the daemons run each trial that `rollcall bench` asks for, and puts failures into words. */
#include "opal/util/text.h"
#include "orte/features/bench/bench.h"
#include "orte/head/session/host_warnings.h"
#include "orte/hooks/hooks.h"

enum { FAILURES_SHOWN = 4 };

typedef struct {
    const head_parts_t *head;
    connection_t *connection;
    host_warnings_t *warnings;
} bench_t;

static int by_daemon(const void *a, const void *b)
{
    const host_note_t *left = a, *right = b;
    return (left->daemon > right->daemon) - (left->daemon < right->daemon);
}

/* Empty if there is none. */
static char *describe_failures(const fleet_t *fleet, host_notes_t *failures)
{
    draft_t draft;
    FILE *out = draft_open(&draft);
    if (failures->count > 0)
        qsort(failures->items, failures->count, sizeof *failures->items, by_daemon);
    for (size_t i = 0; i < MIN(failures->count, FAILURES_SHOWN); i++)
        fprintf(out, "%son %s, %s", i ? "; " : "", fleet_name(fleet, failures->items[i].daemon),
                failures->items[i].text);
    if (failures->count > FAILURES_SHOWN)
        fprintf(out, "; and on %zu more", failures->count - FAILURES_SHOWN);
    return draft_close(&draft);
}

static void on_answered(void *context, void *answered)
{
    const bench_t *bench = context;
    trial_answer_t *answer = answered;
    for (size_t i = 0; i < answer->warnings.count; i++)
        host_warnings_add(bench->warnings, answer->warnings.items[i].daemon,
                          answer->warnings.items[i].text);
    host_warnings_flush(bench->warnings);
    char *failure = describe_failures(bench->head->fleet, &answer->failures);
    connection_send(
        bench->connection,
        &(message_t){.type = MSG_TRIED, .payload = &(tried_t){answer->result, failure}});
    free(failure);
}

static uint32_t count_members(const fleet_t *fleet)
{
    return fleet->size - !fleet->head_has_ranks;
}

static void on_trial(void *context, message_t *message)
{
    bench_t *bench = context;
    if (count_members(bench->head->fleet) >= 2)
        reducer_ask(bench->head->reducer, &trial_question, message->payload, 0, on_answered, bench);
}

static void on_ready(void *context)
{
    static const handler_t trials[] = {{MSG_TRIAL, on_trial}, {0}},
                           stop[] = {{MSG_STOP, clients_take_stop}, {0}};
    bench_t *bench = context;
    dispatcher_add(connection_dispatcher(bench->connection), trials, bench);
    dispatcher_add(connection_dispatcher(bench->connection), stop, bench->head->clients);
    connection_send(bench->connection,
                    &(message_t){.type = MSG_BENCH_READY,
                                 .payload = &(uint32_t){count_members(bench->head->fleet)}});
}

static void destroy(void *context)
{
    bench_t *bench = context;
    reducer_cancel(bench->head->reducer, bench);
    host_warnings_destroy(bench->warnings);
    free(bench);
}

static void on_bench(void *context, message_t *message)
{
    static const client_role_t role = {.ready = on_ready, .destroy = destroy};
    const head_parts_t *head = context;
    connection_t *connection = clients_find(head->clients, message->source);
    bench_t *bench = xmemdup(&(bench_t){.head = head,
                                        .connection = connection,
                                        .warnings = host_warnings_create(head, connection)},
                             sizeof *bench);
    clients_await_daemons(head->clients, connection, &role, bench);
}

static const handler_t from_clients[] = {{MSG_BENCH, on_bench}, {0}};

HEAD_HOOKS(bench, .from_clients = from_clients)
