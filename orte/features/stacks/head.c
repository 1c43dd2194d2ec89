#include "orte/features/stacks/head.h"

#include "opal/util/text.h"

enum { FUNCTION, LIBRARY, SOURCE, LINE, FRAME_FIELDS };

static int by_oddness(const void *a, const void *b)
{
    const stack_report_t *left = a, *right = b;
    if (left->rank_count != right->rank_count)
        return left->rank_count < right->rank_count ? -1 : 1;
    return (left->ranks[0] > right->ranks[0]) - (left->ranks[0] < right->ranks[0]);
}

/* Every rank is in one group. */
static answer_t group_ranks(const roll_t *roll, const running_job_t *job)
{
    uint32_t id = job->description->id, size = job->description->map.size;
    const char **stacks = NEW_ARRAY(const char *, size);
    for (size_t i = 0; i < roll->answer->stack_count; i++) {
        const stack_report_t *report = &roll->answer->stacks[i];
        for (size_t j = 0; report->job == id && j < report->rank_count; j++)
            if (report->ranks[j] < size)
                stacks[report->ranks[j]] = report->stack;
    }
    answer_t groups = {0};
    for (proc_t proc = {id, 0}; proc.rank < size; proc.rank++) {
        rank_state_t state = roll_find_rank(roll, proc).state;
        answer_add_stack(&groups, proc,
                         stacks[proc.rank]       ? stacks[proc.rank]
                         : state == RANK_UNKNOWN ? "its daemon does not answer"
                         : state == RANK_ENDED   ? "it has ended"
                                                 : "it has not started");
    }
    free(stacks);
    if (groups.stack_count > 0)
        qsort(groups.stacks, groups.stack_count, sizeof *groups.stacks, by_oddness);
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
    char *who = job_describe_ranks(job, group->ranks, group->rank_count);
    strv_t frames = list_frames(group);
    fprintf(out, "  %s:%s%s\n", who,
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
    free(who);
}

void stacks_print(FILE *out, const roll_t *roll, const running_job_t *job)
{
    answer_t groups = group_ranks(roll, job);
    for (size_t i = 0; i < groups.stack_count; i++)
        print_group(out, job, &groups.stacks[i]);
    answer_clear(&groups);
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
    for (size_t i = 0; i < group->rank_count; i++)
        json_array_append_new(ranks, json_integer(group->ranks[i]));
    for (size_t i = 0; i < frames.count; i++)
        json_array_append_new(list, frame_as_json(frames.items[i]));
    json_t *reason = json_from_text(frames.count ? NULL : group->stack);
    strv_clear(&frames);
    return json_pack("{so so so}", "ranks", ranks, "frames", list, "reason", reason);
}

json_t *stacks_as_json(const roll_t *roll, const running_job_t *job)
{
    answer_t groups = group_ranks(roll, job);
    json_t *list = json_array();
    for (size_t i = 0; i < groups.stack_count; i++)
        json_array_append_new(list, group_as_json(&groups.stacks[i]));
    answer_clear(&groups);
    return list;
}
