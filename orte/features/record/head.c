/* Gathers the ranks' accounts, and at the end makes the summary and the record. */
#include "opal/util/text.h"
#include "orte/features/record/accounts.h"
#include "orte/features/record/document.h"
#include "orte/features/record/file.h"
#include "orte/features/record/record.h"
#include "orte/head/report/status.h"
#include "orte/hooks/hooks.h"

typedef struct {
    const head_parts_t *head;
    const owner_t *owner;
    accounts_t *accounts; /* of this attempt */
    json_t *earlier_attempts;
} recorder_t;

static void summarize(const recorder_t *recorder, const outcome_t *outcome)
{
    const owner_t *owner = recorder->owner;
    const char *last_host = NULL;
    for (size_t i = 0; i < outcome->phases.count; i++)
        if (same_text(outcome->phases.items[i].name, "run"))
            last_host = outcome->phases.items[i].slowest_host;
    connection_tell(owner->connection, "summary: %u rank%s, %.2f s, status %d%s%s",
                    owner->ranks_launched, plural(owner->ranks_launched),
                    owner_age(recorder->head, owner), outcome->status,
                    last_host ? "; the last host to finish was " : "", last_host ? last_host : "");
    const strv_t *lines = accounts_summary(recorder->accounts);
    for (size_t i = 0; i < lines->count; i++)
        connection_tell(owner->connection, "summary: %s", lines->items[i]);
}

/* A record whose mpirun has gone, as when a scheduler has killed it. */
typedef struct {
    char *text, *path, *site_path;
    uint32_t mask;
} orphan_t;

/* A stream may be another job's by now. */
static void write_orphan(void *data)
{
    const orphan_t *orphan = data;
    if (orphan->path && !record_is_stream(orphan->path))
        record_write(orphan->path, orphan->text, orphan->mask, &(problem_t){0});
    if (orphan->site_path && !record_is_stream(orphan->site_path))
        record_write_for_site(orphan->site_path, orphan->text, orphan->mask, &(problem_t){0});
}

static void release_orphan(void *data)
{
    orphan_t *orphan = data;
    free(orphan->text);
    free(orphan->path);
    free(orphan->site_path);
    free(orphan);
}

/* Standing daemons outlast the write, and have other jobs to serve. Any other head has nothing left
 * to do but exit, which would cut the write short. */
static void write_for_mpirun(const recorder_t *recorder, const char *text)
{
    enum { PATIENCE_SECONDS = 10 };
    static const call_type_t writer = {.work = write_orphan, .release = release_orphan};
    const submission_t *submission = recorder->owner->submission;
    orphan_t *orphan = xmemdup(
        &(orphan_t){.text = xstrdup(text), .mask = submission->options.umask}, sizeof *orphan);
    replace_text(&orphan->path, record_options(submission)->path);
    replace_text(&orphan->site_path, record_options(submission)->site_path);
    call_t *call = call_start(NULL, &writer, orphan, NULL);
    if (call && (!recorder->head->fleet->standing || clients_are_stopped(recorder->head->clients)))
        call_wait(call, PATIENCE_SECONDS);
    call_abandon(call);
}

static record_t record_of(const recorder_t *recorder, const outcome_t *outcome)
{
    const owner_t *owner = recorder->owner;
    const fleet_t *fleet = recorder->head->fleet;
    return (record_t){.submission = owner->submission,
                      .launch_host = fleet_name(fleet, DAEMON_HEAD),
                      .status = outcome->status,
                      .seconds = owner_age(recorder->head, owner),
                      .failure = outcome->failure,
                      .failed_job = outcome->failed_job,
                      .restarts = owner->restart_count,
                      .fleet = fleet,
                      .phases = &outcome->phases,
                      .more_fields = recorder->owner->record_fields,
                      .jobs = accounts_jobs(recorder->accounts),
                      .attempt_seconds = outcome->seconds,
                      .earlier_attempts = recorder->earlier_attempts};
}

static void attempt_failed(void *state, const outcome_t *outcome)
{
    const recorder_t *recorder = state;
    record_t record = record_of(recorder, outcome);
    if (record_is_wanted(record.submission))
        json_array_append_new(recorder->earlier_attempts, record_attempt_as_json(&record));
}

static void conclude(void *state, const outcome_t *outcome)
{
    const recorder_t *recorder = state;
    const owner_t *owner = recorder->owner;
    if (owner->submission->summary)
        summarize(recorder, outcome);
    if (!record_is_wanted(owner->submission))
        return;
    record_t record = record_of(recorder, outcome);
    char *text = record_encode(&record);
    if (connection_is_open(owner->connection))
        connection_send(owner->connection, &(message_t){.type = MSG_RECORD, .text = text});
    else
        write_for_mpirun(recorder, text);
    free(text);
}

static void on_accounts(void *context, message_t *report)
{
    const recorder_t *recorder = context;
    accounts_take(recorder->accounts, jobs_find(recorder->head->jobs, report->job), report);
}

/* The daemons need none of the options, which hold every command line. */
static void launch(void *state, const running_job_t *job)
{
    features_enable(&job->description->features, &record_feature);
}

static void job_done(void *state, const running_job_t *job)
{
    accounts_close_job(((recorder_t *) state)->accounts, job);
}

static void restart(void *state)
{
    recorder_t *recorder = state;
    accounts_destroy(recorder->accounts);
    recorder->accounts = accounts_create();
}

static void *create(const head_parts_t *head, const owner_t *owner)
{
    static const handler_t messages[] = {{MSG_ACCOUNTS, on_accounts}, {0}};
    if (!record_options(owner->submission))
        return NULL;
    recorder_t *recorder = xmemdup(&(recorder_t){.head = head,
                                                 .owner = owner,
                                                 .accounts = accounts_create(),
                                                 .earlier_attempts = json_array()},
                                   sizeof *recorder);
    dispatcher_add(owner->reports, messages, recorder);
    return recorder;
}

static void destroy(void *state)
{
    recorder_t *recorder = state;
    accounts_destroy(recorder->accounts);
    json_decref(recorder->earlier_attempts);
    free(recorder);
}

HEAD_HOOKS(record, .session = {.create = create,
                               .destroy = destroy,
                               .launch = launch,
                               .job_done = job_done,
                               .attempt_failed = attempt_failed,
                               .restart = restart,
                               .conclude = conclude})
