#include "orte/head/report/inquiries.h"

#include "orte/head/report/roll.h"
#include "orte/head/report/status_json.h"

typedef struct pending {
    inquiries_t *all;
    inquiry_t inquiry;
    uint32_t client; /* 0 for a daemon's */
    requester_t requester;
    uint32_t job; /* 0 unless it is a query */
    struct pending *prev, *next;
} pending_t;

struct inquiries {
    const head_parts_t *head;
    report_fn *reported;
    void *context;
    pending_t *pending;
};

static void answer_with_report(const pending_t *pending, answer_t *roll)
{
    const inquiries_t *all = pending->all;
    char *report = (pending->inquiry.as_json ? status_as_json : status_as_text)(all->head, roll,
                                                                                &pending->inquiry);
    if (pending->client)
        all->reported(all->context, pending->client, report);
    else
        overlay_reply(all->head->overlay, pending->requester,
                      &(reply_t){REPLY_OK, .data = span_of_text(report)});
    free(report);
}

static void answer_with_processes(const pending_t *pending, const answer_t *roll)
{
    answer_t processes = {0};
    for (size_t i = 0; i < roll->rank_count; i++)
        if (roll->ranks[i].proc.job == pending->job)
            *APPEND(processes.ranks, processes.rank_count) = roll->ranks[i];
    codec_t codec = {.mode = ENCODING};
    code_answer(&codec, &processes);
    overlay_reply(pending->all->head->overlay, pending->requester,
                  &(reply_t){REPLY_OK, .data = span_of(codec.out.bytes)});
    bytes_unref(codec.out.bytes);
    free(processes.ranks);
}

static void on_roll(void *context, answer_t *roll)
{
    pending_t *pending = context;
    if (pending->job)
        answer_with_processes(pending, roll);
    else
        answer_with_report(pending, roll);
    DL_DELETE(pending->all->pending, pending);
    free(pending);
}

void inquiries_take(inquiries_t *all, uint32_t client, const message_t *request)
{
    bool is_query = request->type == MSG_PROCESSES;
    inquiry_t inquiry = is_query ? (inquiry_t){0} : request->inquiry;
    pending_t *pending = NEW(pending_t);
    *pending = (pending_t){all,
                           inquiry,
                           client,
                           {request->source, request->request},
                           .job = is_query ? request->job : 0};
    DL_APPEND(all->pending, pending);
    if (inquiry.kind == INQUIRY_JOBS) {
        on_roll(pending, &(answer_t){0});
        return;
    }
    if (all->head->plan->dvm_name) /* the survey's answers come before those of the roll call */
        queue_learn_slots(all->head->queue);
    uint32_t session = inquiry.session ? inquiry.session : EVERY_SESSION;
    roll_call_in_detail(all->head->reducer, inquiry.kind == INQUIRY_RANKS && !is_query,
                        inquiry.kind == INQUIRY_STACKS ? session : 0, on_roll, pending);
}

inquiries_t *inquiries_create(const head_parts_t *head, report_fn *reported, void *context)
{
    return xmemdup(&(inquiries_t){head, reported, .context = context}, sizeof(inquiries_t));
}

void inquiries_destroy(inquiries_t *all)
{
    pending_t *pending, *next;
    DL_FOREACH_SAFE (all->pending, pending, next) {
        reducer_cancel(all->head->reducer, pending);
        free(pending);
    }
    free(all);
}
