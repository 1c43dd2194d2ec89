#include "orte/features/bench/head.h"

#include "opal/util/text.h"
#include "orte/head/session/host_warnings.h"

enum { FAILURES_SHOWN = 4 };

struct bench {
    const head_parts_t *head;
    connection_t *connection;
    host_warnings_t *warnings;
};

static int by_daemon(const void *a, const void *b)
{
    const complaint_t *left = a, *right = b;
    return (left->daemon > right->daemon) - (left->daemon < right->daemon);
}

/* Empty if there is none. */
static char *describe_failures(const fleet_t *fleet, answer_t *answer)
{
    draft_t draft;
    FILE *out = draft_open(&draft);
    if (answer->complaint_count > 0)
        qsort(answer->complaints, answer->complaint_count, sizeof *answer->complaints, by_daemon);
    for (size_t i = 0; i < MIN(answer->complaint_count, FAILURES_SHOWN); i++)
        fprintf(out, "%son %s, %s", i ? "; " : "", fleet_name(fleet, answer->complaints[i].daemon),
                answer->complaints[i].text);
    if (answer->complaint_count > FAILURES_SHOWN)
        fprintf(out, "; and on %zu more", answer->complaint_count - FAILURES_SHOWN);
    return draft_close(&draft);
}

static void on_answered(void *context, answer_t *answer)
{
    const bench_t *bench = context;
    for (size_t i = 0; i < answer->check_count; i++)
        host_warnings_add(bench->warnings, answer->checks[i].daemon, answer->checks[i].finding);
    host_warnings_flush(bench->warnings);
    char *failure = describe_failures(bench->head->fleet, answer);
    connection_send(bench->connection, &(message_t){MSG_TRIED, .tried = {answer->trial, failure}});
    free(failure);
}

static bool head_has_ranks(const head_parts_t *head)
{
    return plan_own_host(head->plan, head->fleet->style) != NULL;
}

static uint32_t count_members(const head_parts_t *head)
{
    return head->fleet->size - !head_has_ranks(head);
}

void bench_note_ready(const bench_t *bench)
{
    connection_send(bench->connection,
                    &(message_t){MSG_BENCH_READY, .daemons = count_members(bench->head)});
}

void bench_take_trial(bench_t *bench, const trial_t *trial)
{
    const head_parts_t *head = bench->head;
    if (count_members(head) >= 2)
        reducer_ask(
            head->reducer,
            &(question_t){QUESTION_TRIAL, .head_has_ranks = head_has_ranks(head), .trial = *trial},
            on_answered, bench);
}

bench_t *bench_create(const head_parts_t *head, connection_t *connection)
{
    return xmemdup(&(bench_t){head, connection, host_warnings_create(head, connection)},
                   sizeof(bench_t));
}

void bench_destroy(bench_t *bench)
{
    if (!bench)
        return;
    reducer_cancel(bench->head->reducer, bench);
    host_warnings_destroy(bench->warnings);
    free(bench);
}
