#include "orte/features/stacks/groups.h"

#include "opal/util/text.h"

typedef struct {
    const char *function, *library, *source; /* a heading has "", its kind and its name */
    long line;                               /* or its count */
} stack_line_t;

static int by_oddness(const void *a, const void *b)
{
    const stack_report_t *left = a, *right = b;
    if (left->ranks.count != right->ranks.count)
        return left->ranks.count < right->ranks.count ? -1 : 1;
    return (left->ranks.items[0] > right->ranks.items[0]) -
           (left->ranks.items[0] < right->ranks.items[0]);
}

stacks_t groups_make(const stacks_t *stacks, const running_job_t *job)
{
    uint32_t id = job->description->id, size = job->description->map.size;
    const char **by_rank = NEW_ARRAY(const char *, size);
    for (const stack_report_t *report = stacks->items; report < stacks->items + stacks->count;
         report++)
        for (size_t i = 0; report->job == id && i < report->ranks.count; i++)
            if (report->ranks.items[i] < size)
                by_rank[report->ranks.items[i]] = report->stack;
    stacks_t groups = {0};
    for (proc_t proc = {.job = id}; proc.rank < size; proc.rank++)
        stacks_add(&groups, proc,
                   by_rank[proc.rank] ? by_rank[proc.rank] : "its daemon does not answer");
    free(by_rank);
    if (groups.count > 0)
        qsort(groups.items, groups.count, sizeof *groups.items, by_oddness);
    return groups;
}

static bool has_any(const stack_report_t *group, const idset_t *ranks)
{
    for (size_t i = 0; i < group->ranks.count; i++)
        if (ids_find(ranks->items, ranks->count, group->ranks.items[i]))
            return true;
    return false;
}

void groups_put_first(stacks_t *groups, const idset_t *ranks)
{
    for (size_t i = 0, front = 0; i < groups->count; i++) {
        stack_report_t group = groups->items[i];
        if (!has_any(&group, ranks))
            continue;
        memmove(groups->items + front + 1, groups->items + front, (i - front) * sizeof group);
        groups->items[front++] = group;
    }
}

static strv_t list_lines(const stack_report_t *group)
{
    return strv_split(strchr(group->stack, '\t') ? group->stack : "", "\n");
}

static stack_line_t split_line(char *text)
{
    const char *fields[4];
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        fields[i] = text ? strsep(&text, "\t") : "";
    return (stack_line_t){.function = fields[0],
                          .library = fields[1],
                          .source = fields[2],
                          .line = strtol(fields[3], NULL, 10)};
}

static bool is_stopped(const stack_report_t *group)
{
    return strstr(group->stack, "\n\t" HEADING_STOPPED "\t") != NULL;
}

static bool starts_section(stack_line_t line)
{
    return !*line.function && !same_text(line.library, HEADING_STOPPED);
}

static void print_frame(FILE *out, int indent, stack_line_t frame)
{
    fprintf(out, "%*s%s", indent, "", frame.function);
    if (*frame.source && frame.line > 0)
        fprintf(out, " at %s:%ld\n", frame.source, frame.line);
    else if (*frame.source || *frame.library)
        fprintf(out, " in %s\n", *frame.source ? frame.source : frame.library);
    else
        fputc('\n', out);
}

static void print_heading(FILE *out, stack_line_t heading)
{
    const char *ending = heading.line == 1                             ? ""
                         : same_text(heading.library, HEADING_PROCESS) ? "es"
                                                                       : "s";
    fprintf(out, "    and %ld %s%s named %s:\n", heading.line, heading.library, ending,
            heading.source);
}

static void print_group(FILE *out, const running_job_t *job, const stack_report_t *group)
{
    phrase_t who = job_describe_ranks(job, idset_of(group->ranks.items, group->ranks.count));
    strv_t lines = list_lines(group);
    fprintf(out, "  %s%s:%s%s\n", who.text, is_stopped(group) ? ", stopped by a signal" : "",
            lines.count ? "" : " no stack: ", lines.count ? "" : group->stack);
    int indent = 4;
    for (size_t i = 0; i < lines.count; i++) {
        stack_line_t line = split_line(lines.items[i]);
        if (*line.function) {
            print_frame(out, indent, line);
        } else if (starts_section(line)) {
            print_heading(out, line);
            indent = 6;
        }
    }
    strv_clear(&lines);
}

void groups_print(FILE *out, const running_job_t *job, const stacks_t *groups)
{
    bool lacks_python = false;
    for (size_t i = 0; i < groups->count; i++) {
        print_group(out, job, &groups->items[i]);
        lacks_python |= strstr(groups->items[i].stack, PYTHON_INTERPRETER) != NULL;
    }
    if (lacks_python)
        fputs("  Python's own frames need py-spy on the ranks' PATH, in a version that can read "
              "this Python\n",
              out);
}

static json_t *frame_as_json(stack_line_t frame)
{
    return json_pack("{so so so so}", "function", json_from_text(frame.function), "file",
                     json_from_text(*frame.source ? frame.source : NULL), "line",
                     *frame.source && frame.line > 0 ? json_integer(frame.line) : json_null(),
                     "library", json_from_text(*frame.library ? frame.library : NULL));
}

json_t *ranks_as_json(const idset_t *ranks)
{
    json_t *list = json_array();
    for (size_t i = 0; i < ranks->count; i++)
        json_array_append_new(list, json_integer(ranks->items[i]));
    return list;
}

static json_t *group_as_json(const stack_report_t *group)
{
    json_t *main_frames = json_array(), *threads = json_array(), *frames = main_frames;
    strv_t lines = list_lines(group);
    for (size_t i = 0; i < lines.count; i++) {
        stack_line_t line = split_line(lines.items[i]);
        if (*line.function) {
            json_array_append_new(frames, frame_as_json(line));
        } else if (starts_section(line)) {
            frames = json_array();
            json_array_append_new(threads,
                                  json_pack("{so so si so}", "kind", json_from_text(line.library),
                                            "name", json_from_text(line.source), "count",
                                            (int) line.line, "frames", frames));
        }
    }
    json_t *reason = json_from_text(lines.count ? NULL : group->stack);
    strv_clear(&lines);
    return json_pack("{so so so sb so}", "ranks", ranks_as_json(&group->ranks), "frames",
                     main_frames, "reason", reason, "stopped", is_stopped(group), "threads",
                     threads);
}

json_t *groups_as_json(const stacks_t *groups)
{
    json_t *list = json_array();
    for (size_t i = 0; i < groups->count; i++)
        json_array_append_new(list, group_as_json(&groups->items[i]));
    return list;
}

void groups_report(const running_job_t *job, const stacks_t *groups, const char *line)
{
    draft_t draft;
    FILE *out = draft_open(&draft);
    if (job->number > 1)
        fprintf(out, "in spawned job %u, ", job->number);
    fprintf(out, "%s:\n", line);
    groups_print(out, job, groups);
    connection_tell(job->owner->connection, "%s", trim(draft_close(&draft)));
    free(draft.text);
    if (job->number == 1)
        json_object_set_new(job->owner->record_fields, "stacks", groups_as_json(groups));
}

void groups_clear(stacks_t *groups)
{
    payload_clear(&stacks_question.answer, groups);
}
