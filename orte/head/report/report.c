#include "orte/head/report/report.h"

#include "orte/head/report/status_json.h"
#include "orte/hooks/hooks.h"

typedef struct {
    report_t report; /* first, so that it leads back here */
    roll_answer_t answer;
    const registered_t *next_feature;
    watch_t *resumer;
    report_fn *written;
    void *context;
} pending_t;

static void on_resumed(void *context)
{
    pending_t *pending = context;
    report_t *report = &pending->report;
    for (size_t count = report->features.count; pending->next_feature;) {
        const report_hooks_t *hooks =
            &((const head_hooks_t *) pending->next_feature->value)->report;
        pending->next_feature = pending->next_feature->next;
        hooks_keep(&report->features, hooks, hooks->create ? hooks->create(report) : NULL);
        if (report->features.count > count)
            return;
    }
    char *text = report->inquiry.as_json ? status_as_json(report) : status_as_text(report);
    pending->written(pending->context, text);
    free(text);
    report_cancel(report);
}

void report_resume(report_t *report)
{
    watch_trigger(((pending_t *) report)->resumer);
}

static void on_roll(void *context, void *answer)
{
    pending_t *pending = context;
    const head_parts_t *head = pending->report.head;
    roll_call_question.merge(&pending->answer, answer);
    pending->report.roll = roll_read(head->fleet, head->jobs, &pending->answer);
    report_resume(&pending->report);
}

report_t *report_start(const head_parts_t *head, const inquiry_t *inquiry, report_fn *written,
                       void *context)
{
    pending_t *pending = NEW(pending_t);
    *pending = (pending_t){.report = {.head = head, .inquiry = *inquiry},
                           .next_feature = head_hooks,
                           .resumer = watch_timer(head->loop, on_resumed, pending),
                           .written = written,
                           .context = context};
    pending->report.inquiry.features = features_copy(&inquiry->features);
    if (inquiry->kind == INQUIRY_JOBS) {
        on_roll(pending, &(roll_answer_t){0});
        return &pending->report;
    }
    if (head->plan->dvm_name) /* the survey's answers come before those of the roll call */
        queue_learn_slots(head->queue);
    roll_call(head->reducer, inquiry->kind == INQUIRY_RANKS, on_roll, pending);
    return &pending->report;
}

void report_cancel(report_t *report)
{
    pending_t *pending = (pending_t *) report;
    if (!report)
        return;
    reducer_cancel(report->head->reducer, pending);
    RUN_HOOK(report->features, report_hooks_t, destroy);
    free(report->features.items);
    features_clear(&report->inquiry.features);
    payload_clear(&roll_call_question.answer, &pending->answer);
    watch_destroy(pending->resumer);
    free(pending);
}
