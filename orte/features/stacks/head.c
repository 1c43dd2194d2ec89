/* Adds the stacks to a report. */
#include "orte/features/stacks/groups.h"
#include "orte/features/stacks/time_limit.h"
#include "orte/features/stacks/waited_for.h"
#include "orte/head/report/report.h"
#include "orte/hooks/hooks.h"

#include "opal/util/text.h"

/* How long the daemons have for one stack of each fence. */
#define FENCE_SECONDS 2.0

typedef struct {
    report_t *report;
    bool are_shown, are_sampled;
    stacks_t stacks;
} traces_t;

static void print_waited_for(FILE *out, const running_job_t *job, const waited_for_t *found)
{
    if (found->ranks.count > 0)
        fprintf(out, "  the others wait for %s: %.0f%% of %u samples outside MPI, against %.0f%%\n",
                job_describe_ranks(job, idset_of(found->ranks.items, found->ranks.count)).text,
                100 * found->share, found->samples, 100 * found->others_share);
    else if (found->samples > 0)
        fprintf(out, "  no rank stands out in %u samples each, of which %.0f%% are outside MPI\n",
                found->samples, 100 * found->others_share);
}

static void print(void *state, const running_job_t *job, FILE *out)
{
    const traces_t *traces = state;
    if (!traces->are_shown)
        return;
    stacks_t groups = groups_make(&traces->stacks, job);
    waited_for_t found = waited_for_find(&traces->stacks, job->description->id);
    print_waited_for(out, job, &found);
    groups_put_first(&groups, &found.ranks);
    groups_print(out, job, &groups);
    idset_clear(&found.ranks);
    groups_clear(&groups);
}

static void add_json(void *state, const running_job_t *job, json_t *entry)
{
    const traces_t *traces = state;
    if (!traces->are_shown)
        return;
    stacks_t groups = job ? groups_make(&traces->stacks, job) : (stacks_t){0};
    waited_for_t found = waited_for_find(&traces->stacks, job ? job->description->id : 0);
    groups_put_first(&groups, &found.ranks);
    json_object_set_new(entry, "stacks", groups_as_json(&groups));
    if (traces->are_sampled)
        json_object_set_new(entry, "waited_for", ranks_as_json(&found.ranks));
    idset_clear(&found.ranks);
    groups_clear(&groups);
}

static bool is_in_finalize(const char *stack)
{
    const char *word = strcasestr(stack, "finalize"); /* each language spells it otherwise */
    return word && word < stack + strcspn(stack, "\t");
}

/* A fence is open on a host only when all the job's ranks there are in it, so one rank's stack
 * holds for them all. Where all stacks are shown, each rank's own counts. */
static void note_finalizing(const traces_t *traces, const stack_report_t *group)
{
    const report_t *report = traces->report;
    const running_job_t *job = jobs_find(report->head->jobs, group->job);
    roll_answer_t *answer = report->roll.answer;
    if (!job || !is_in_finalize(group->stack))
        return;
    const map_t *map = &job->description->map;
    bool by_rank = traces->are_shown;
    bool *is_finalizing = NEW_ARRAY(bool, by_rank ? map->size : report->head->fleet->size);
    for (size_t i = 0; i < group->ranks.count; i++)
        if (group->ranks.items[i] < map->size)
            is_finalizing[by_rank ? group->ranks.items[i] : map->host[group->ranks.items[i]]] =
                true;
    for (size_t i = 0; i < answer->rank_count; i++) {
        rank_report_t *rank = &answer->ranks[i];
        rank->is_finalizing |=
            rank->proc.job == group->job && rank->proc.rank < map->size &&
            rank->state == RANK_JOINED &&
            is_finalizing[by_rank ? rank->proc.rank : map->host[rank->proc.rank]];
    }
    free(is_finalizing);
}

static void on_stacks(void *context, void *stacks)
{
    traces_t *traces = context;
    stacks_question.merge(&traces->stacks, stacks);
    for (size_t i = 0; i < traces->stacks.count; i++)
        note_finalizing(traces, &traces->stacks.items[i]);
    report_resume(traces->report);
}

static void *create(report_t *report)
{
    const stacks_options_t *options = features_find(&report->inquiry.features, &stacks_feature);
    if (!options &&
        (report->inquiry.kind != INQUIRY_RANKS || report->roll.answer->fence_count == 0))
        return NULL;
    stacks_wanted_t wanted = {.session = report->inquiry.session,
                              .only_fences = !options,
                              .options = options ? *options : (stacks_options_t){0}};
    traces_t *traces = NEW(traces_t);
    *traces = (traces_t){
        .report = report, .are_shown = options, .are_sampled = wanted.options.sample_seconds > 0};
    reducer_ask(report->head->reducer, &stacks_question, &wanted,
                options ? stacks_patience(options) : FENCE_SECONDS, on_stacks, traces);
    return traces;
}

static void destroy(void *state)
{
    traces_t *traces = state;
    reducer_cancel(traces->report->head->reducer, traces);
    payload_clear(&stacks_question.answer, &traces->stacks);
    free(traces);
}

HEAD_HOOKS(stacks, .session = {.create = time_limit_create, .destroy = time_limit_destroy},
           .report = {.create = create, .destroy = destroy, .print = print, .add_json = add_json})
