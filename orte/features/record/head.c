#include "orte/features/record/head.h"

#include "opal/util/text.h"
#include "orte/features/record/document.h"
#include "orte/features/record/file.h"
#include "orte/head/report/status.h"

static void summarize(const head_parts_t *head, const family_t *family, const phases_t *phases,
                      int status)
{
    const owner_t *owner = family_owner(family);
    const char *last_host = NULL;
    for (size_t i = 0; i < phases->count; i++)
        last_host =
            same_text(phases->items[i].name, "run") ? phases->items[i].slowest_host : last_host;
    connection_tell(owner->connection, "summary: %u rank%s, %.2f s, status %d%s%s",
                    owner->ranks_launched, plural(owner->ranks_launched), owner_age(head, owner),
                    status, last_host ? "; the last host to finish was " : "",
                    last_host ? last_host : "");
    const strv_t *lines = accounts_summary(family_accounts(family));
    for (size_t i = 0; i < lines->count; i++)
        connection_tell(owner->connection, "summary: %s", lines->items[i]);
}

/* A stream could block, or be another job's. */
static void write_records(const submission_t *submission, const char *text)
{
    uint32_t mask = submission->options.umask;
    if (submission->record && !record_is_stream(submission->record))
        record_write(submission->record, text, mask, &(problem_t){0});
    if (submission->site_record && !record_is_stream(submission->site_record))
        record_write_for_site(submission->site_record, text, mask, &(problem_t){0});
}

/* mpirun writes it, as that may block and can fail; but a scheduler may have killed mpirun. */
static void deliver_record(const head_parts_t *head, const family_t *family, const phases_t *phases,
                           const verdict_t *verdict)
{
    const owner_t *owner = family_owner(family);
    const submission_t *submission = owner->submission;
    char *text = record_encode(&(record_t){
        submission, fleet_name(head->fleet, DAEMON_HEAD), verdict_status(verdict),
        owner_age(head, owner), verdict_failure(verdict), verdict_job_number(verdict),
        owner->restart_count, head->fleet, phases, accounts_ranks(family_accounts(family))});
    if (connection_is_open(owner->connection))
        connection_send(owner->connection, &(message_t){MSG_RECORD, .text = text});
    else
        write_records(submission, text);
    free(text);
}

void outcome_report(const head_parts_t *head, const family_t *family, const verdict_t *verdict)
{
    const owner_t *owner = family_owner(family);
    phases_t phases = timing_phases(family_timing(family), inventory_all_up(head->inventory),
                                    loop_now(head->loop), head->fleet);
    if (owner->submission->timing)
        timing_report(family_timing(family), &phases, owner->connection);
    if (owner->submission->summary)
        summarize(head, family, &phases, verdict_status(verdict));
    if (submission_wants_record(owner->submission))
        deliver_record(head, family, &phases, verdict);
}
