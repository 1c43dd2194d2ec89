/* Adds the stacks to a report. Ranks with the same stack form a group, the smallest first. */
#include "orte/features/stacks/stacks.h"
#include "orte/head/report/report.h"
#include "orte/hooks/hooks.h"

#include "opal/util/text.h"

enum { FUNCTION, LIBRARY, SOURCE, LINE, FRAME_FIELDS };
/* How long the daemons have for all stacks, and for one of each fence. */
enum { ALL_SECONDS = 25, SAMPLE_SECONDS = 2 };

typedef struct {
    report_t *report;
    bool are_shown;
    stacks_t stacks;
} traces_t;

static int by_oddness(const void *a, const void *b)
{
    const stack_report_t *left = a, *right = b;
    if (left->ranks.count != right->ranks.count)
        return left->ranks.count < right->ranks.count ? -1 : 1;
    return (left->ranks.items[0] > right->ranks.items[0]) -
           (left->ranks.items[0] < right->ranks.items[0]);
}

/* Every rank is in one group. */
static stacks_t group_ranks(const traces_t *traces, const running_job_t *job)
{
    uint32_t id = job->description->id, size = job->description->map.size;
    const char **stacks = NEW_ARRAY(const char *, size);
    for (size_t i = 0; i < traces->stacks.count; i++) {
        const stack_report_t *report = &traces->stacks.items[i];
        for (size_t j = 0; report->job == id && j < report->ranks.count; j++)
            if (report->ranks.items[j] < size)
                stacks[report->ranks.items[j]] = report->stack;
    }
    stacks_t groups = {0};
    for (proc_t proc = {id, 0}; proc.rank < size; proc.rank++) {
        rank_state_t state = roll_find_rank(&traces->report->roll, proc).state;
        stacks_add(&groups, proc,
                   stacks[proc.rank]       ? stacks[proc.rank]
                   : state == RANK_UNKNOWN ? "its daemon does not answer"
                   : state == RANK_ENDED   ? "it has ended"
                                           : "it has not started");
    }
    free(stacks);
    if (groups.count > 0)
        qsort(groups.items, groups.count, sizeof *groups.items, by_oddness);
    return groups;
}

static strv_t list_frames(const stack_report_t *group)
{
    return strv_split(strchr(group->stack, '\t') ? group->stack : "", "\n");
}

static void split_frame(char *frame, const char *fields[FRAME_FIELDS])
{
    for (size_t i = 0; i < FRAME_FIELDS; i++)
        fields[i] = frame ? strsep(&frame, "\t") : "";
}

static void print_group(FILE *out, const running_job_t *job, const stack_report_t *group)
{
    phrase_t who = job_describe_ranks(job, idset_of(group->ranks.items, group->ranks.count));
    strv_t frames = list_frames(group);
    fprintf(out, "  %s:%s%s\n", who.text,
            frames.count ? "" : " no stack: ", frames.count ? "" : group->stack);
    for (size_t i = 0; i < frames.count; i++) {
        const char *fields[FRAME_FIELDS];
        split_frame(frames.items[i], fields);
        if (*fields[SOURCE])
            fprintf(out, "    %s at %s:%s\n", fields[FUNCTION], fields[SOURCE], fields[LINE]);
        else
            fprintf(out, "    %s%s%s\n", fields[FUNCTION], *fields[LIBRARY] ? " in " : "",
                    fields[LIBRARY]);
    }
    strv_clear(&frames);
}

static void print(void *state, const running_job_t *job, FILE *out)
{
    const traces_t *traces = state;
    stacks_t groups = traces->are_shown ? group_ranks(traces, job) : (stacks_t){0};
    for (size_t i = 0; i < groups.count; i++)
        print_group(out, job, &groups.items[i]);
    payload_clear(&stacks_question.answer, &groups);
}

static json_t *frame_as_json(char *frame)
{
    const char *fields[FRAME_FIELDS];
    split_frame(frame, fields);
    bool has_source = *fields[SOURCE];
    return json_pack("{so so so so}", "function", json_from_text(fields[FUNCTION]), "file",
                     json_from_text(has_source ? fields[SOURCE] : NULL), "line",
                     has_source ? json_integer(strtol(fields[LINE], NULL, 10)) : json_null(),
                     "library", json_from_text(*fields[LIBRARY] ? fields[LIBRARY] : NULL));
}

static json_t *group_as_json(const stack_report_t *group)
{
    json_t *ranks = json_array(), *list = json_array();
    strv_t frames = list_frames(group);
    for (size_t i = 0; i < group->ranks.count; i++)
        json_array_append_new(ranks, json_integer(group->ranks.items[i]));
    for (size_t i = 0; i < frames.count; i++)
        json_array_append_new(list, frame_as_json(frames.items[i]));
    json_t *reason = json_from_text(frames.count ? NULL : group->stack);
    strv_clear(&frames);
    return json_pack("{so so so}", "ranks", ranks, "frames", list, "reason", reason);
}

static void add_json(void *state, const running_job_t *job, json_t *entry)
{
    const traces_t *traces = state;
    if (!traces->are_shown)
        return;
    stacks_t groups = job ? group_ranks(traces, job) : (stacks_t){0};
    json_t *list = json_array();
    for (size_t i = 0; i < groups.count; i++)
        json_array_append_new(list, group_as_json(&groups.items[i]));
    payload_clear(&stacks_question.answer, &groups);
    json_object_set_new(entry, "stacks", list);
}

static bool is_in_finalize(const char *stack)
{
    const char *word = strcasestr(stack, "finalize"); /* each language spells it otherwise */
    return word && word < stack + strcspn(stack, "\t");
}

/* A fence is open on a host only when all the job's ranks there are in it, so one rank's stack
 * holds for them all. */
static void note_finalizing(const report_t *report, const stack_report_t *group)
{
    const running_job_t *job = jobs_find(report->head->jobs, group->job);
    roll_answer_t *answer = report->roll.answer;
    if (!job || !is_in_finalize(group->stack))
        return;
    const map_t *map = &job->description->map;
    bool *is_finalizing = NEW_ARRAY(bool, report->head->fleet->size);
    for (size_t i = 0; i < group->ranks.count; i++)
        if (group->ranks.items[i] < map->size)
            is_finalizing[map->host[group->ranks.items[i]]] = true;
    for (size_t i = 0; i < answer->rank_count; i++) {
        rank_report_t *rank = &answer->ranks[i];
        rank->is_finalizing |= rank->proc.job == group->job && rank->proc.rank < map->size &&
                               rank->state == RANK_JOINED &&
                               is_finalizing[map->host[rank->proc.rank]];
    }
    free(is_finalizing);
}

static void on_stacks(void *context, void *stacks)
{
    traces_t *traces = context;
    stacks_question.merge(&traces->stacks, stacks);
    for (size_t i = 0; !traces->are_shown && i < traces->stacks.count; i++)
        note_finalizing(traces->report, &traces->stacks.items[i]);
    report_resume(traces->report);
}

static void *create(report_t *report)
{
    bool are_shown = features_find(&report->inquiry.features, &stacks_feature);
    if (!are_shown &&
        (report->inquiry.kind != INQUIRY_RANKS || report->roll.answer->fence_count == 0))
        return NULL;
    traces_t *traces =
        xmemdup(&(traces_t){.report = report, .are_shown = are_shown}, sizeof *traces);
    reducer_ask(report->head->reducer, &stacks_question,
                &(stacks_wanted_t){report->inquiry.session, !are_shown},
                are_shown ? ALL_SECONDS : SAMPLE_SECONDS, on_stacks, traces);
    return traces;
}

static void destroy(void *state)
{
    traces_t *traces = state;
    reducer_cancel(traces->report->head->reducer, traces);
    payload_clear(&stacks_question.answer, &traces->stacks);
    free(traces);
}

HEAD_HOOKS(stacks,
           .report = {.create = create, .destroy = destroy, .print = print, .add_json = add_json})
