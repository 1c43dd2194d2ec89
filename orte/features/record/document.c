#include "orte/features/record/document.h"

#include <time.h>

#include "opal/util/text.h"
#include "orte/features/record/record.h"

enum { RECORD_VERSION = 1 };

static json_t *number_if(bool is_known, json_int_t number)
{
    return is_known ? json_integer(number) : json_null();
}

static json_t *failure_as_json(const record_t *record)
{
    const failure_t *failure = record->failure;
    const fleet_t *fleet = record->fleet ? record->fleet : &(fleet_t){0};
    if (!failure)
        return json_null();
    bool has_rank = failure_subject(failure) == SUBJECT_RANK && failure->rank != RANK_ALL,
         has_host = (failure_subject(failure) == SUBJECT_RANK || failure->kind == FAILURE_SERVICE ||
                     failure_is_of_host(failure)) &&
                    failure->host < fleet->size;
    return json_pack(
        "{ss so so so so si so}", "kind", failure_kind_name(failure), "job",
        number_if(has_rank, record->failed_job), "rank", number_if(has_rank, failure->rank), "host",
        json_from_text(has_host ? fleet_name(fleet, failure->host) : NULL), "signal",
        number_if(failure->signal, failure->signal), "status", failure_exit_status(failure),
        "message", json_from_text(failure_describe(failure, fleet, record->failed_job).text));
}

static json_t *phases_as_json(const record_t *record)
{
    json_t *list = json_array();
    for (size_t i = 0; record->phases && i < record->phases->count; i++) {
        const phase_t *phase = &record->phases->items[i];
        json_array_append_new(list, json_pack("{ss sf so}", "name", phase->name, "seconds",
                                              phase->seconds, "slowest_host",
                                              json_from_text(phase->slowest_host)));
    }
    return list;
}

static json_t *hosts_as_json(listed_jobs_t jobs)
{
    json_t *list = json_array(), *seen = json_object();
    for (size_t i = 0; i < jobs.count; i++) {
        for (size_t j = 0; j < jobs.items[i].hosts.count; j++) {
            json_t *host = json_from_text(jobs.items[i].hosts.items[j]);
            if (!json_object_get(seen, json_string_value(host)))
                json_array_append(list, host);
            json_object_set_new(seen, json_string_value(host), host);
        }
    }
    json_decref(seen);
    return list;
}

json_t *record_attempt_as_json(const record_t *record)
{
    return json_pack("{si so so so}", "status", record->status, "seconds",
                     record->fleet ? json_real(record->attempt_seconds) : json_null(), "hosts",
                     hosts_as_json(record->jobs), "failure", failure_as_json(record));
}

static json_t *attempts_as_json(const record_t *record)
{
    json_t *list = record->earlier_attempts ? json_copy(record->earlier_attempts) : json_array();
    json_array_append_new(list, record_attempt_as_json(record));
    return list;
}

/* Adds the ranks, which are text already, to an object as its last field. Takes the object. */
static char *encode_with_ranks(json_t *object, listed_jobs_t jobs)
{
    char *start = json_encode(object);
    start[strlen(start) - strlen("}")] = '\0';
    size_t size = strlen(start) + sizeof ", \"ranks\": []}";
    for (size_t i = 0; i < jobs.count; i++)
        size += jobs.items[i].ranks ? strlen(", ") + strlen(jobs.items[i].ranks) : 0;
    char *text = xmalloc(size), *list = stpcpy(stpcpy(text, start), ", \"ranks\": ["), *end = list;
    for (size_t i = 0; i < jobs.count; i++)
        if (jobs.items[i].ranks)
            end = stpcpy(stpcpy(end, end > list ? ", " : ""), jobs.items[i].ranks);
    stpcpy(end, "]}");
    free(start);
    return text;
}

char *record_encode(const record_t *record)
{
    const submission_t *submission = record->submission;
    json_t *programs = json_array();
    for (size_t i = 0; i < record_options(submission)->commands.count; i++)
        json_array_append_new(programs,
                              json_from_strv(&record_options(submission)->commands.items[i]));
    char started[32];
    time_t when = time(NULL) - (time_t) record->seconds;
    strftime(started, sizeof started, "%FT%TZ", gmtime_r(&when, &(struct tm){0}));
    json_t *command =
        json_array_size(programs) ? json_incref(json_array_get(programs, 0)) : json_array();
    json_t *object = json_pack(
        "{si so so so so si so ss sf si si so so so so}", "version", RECORD_VERSION, "command",
        command, "programs", programs, "name", json_from_text(submission->name), "launch_host",
        json_from_text(record->launch_host), "pid", submission->pid, "scheduler_job",
        json_from_text(submission->scheduler_job), "started", started, "seconds", record->seconds,
        "status", record->status, "restarts", record->restarts, "failure", failure_as_json(record),
        "hosts", hosts_as_json(record->jobs), "phases", phases_as_json(record), "attempts",
        attempts_as_json(record));
    json_object_update(object, record->more_fields);
    return encode_with_ranks(object, record->jobs);
}
