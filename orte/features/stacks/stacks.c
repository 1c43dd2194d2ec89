#include "orte/features/stacks/stacks.h"

#include "opal/util/text.h"

static void code_options(codec_t *codec, void *value)
{
    stacks_options_t *options = value;
    code_bool(codec, &options->with_threads);
    code_seconds(codec, &options->sample_seconds);
    code_require(codec, options->sample_seconds <= LONGEST_SAMPLE_SECONDS);
}

FEATURE(stacks, .options = PAYLOAD(stacks_options_t, code_options))

static idset_t *find_or_add(stacks_t *stacks, uint32_t job, const char *stack)
{
    size_t i = 0;
    while (i < stacks->count &&
           (stacks->items[i].job != job || !same_text(stacks->items[i].stack, stack)))
        i++;
    if (i == stacks->count)
        *APPEND(stacks->items, stacks->count) =
            (stack_report_t){.job = job, .stack = xstrdup(stack)};
    return &stacks->items[i].ranks;
}

void stacks_add(stacks_t *stacks, proc_t proc, const char *stack)
{
    idset_add(find_or_add(stacks, proc.job, stack), proc.rank);
}

static void merge(void *whole, void *part)
{
    stacks_t *to = whole, *from = part;
    MOVE_ALL(to->samples, to->sample_count, from->samples, from->sample_count);
    for (size_t i = 0; i < from->count; i++) {
        stack_report_t *report = &from->items[i];
        idset_t *ranks = find_or_add(to, report->job, report->stack);
        MOVE_ALL(ranks->items, ranks->count, report->ranks.items, report->ranks.count);
    }
}

static void code_wanted(codec_t *codec, void *value)
{
    stacks_wanted_t *wanted = value;
    code_u32(codec, &wanted->session);
    code_bool(codec, &wanted->only_fences);
    code_bool(codec, &wanted->is_gentle);
    code_options(codec, &wanted->options);
}

static void code_stack(codec_t *codec, stack_report_t *report)
{
    code_u32(codec, &report->job);
    code_required_string(codec, &report->stack);
    CODE_ARRAY(codec, report->ranks.items, report->ranks.count, code_u32);
}

static void code_sample_count(codec_t *codec, sample_count_t *count)
{
    code_proc(codec, &count->proc);
    code_u32(codec, &count->outside);
    code_u32(codec, &count->all);
}

static void code_stacks(codec_t *codec, void *value)
{
    stacks_t *stacks = value;
    CODE_ARRAY(codec, stacks->items, stacks->count, code_stack);
    CODE_ARRAY(codec, stacks->samples, stacks->sample_count, code_sample_count);
}

const question_type_t stacks_question = {.name = "stacks",
                                         .question = PAYLOAD(stacks_wanted_t, code_wanted),
                                         .answer = PAYLOAD(stacks_t, code_stacks),
                                         .merge = merge};
