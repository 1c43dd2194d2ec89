#include "orte/features/stacks/stacks.h"

#include "opal/util/text.h"

FEATURE(stacks, .options = {0})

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
    stacks_t *from = part;
    for (size_t i = 0; i < from->count; i++) {
        stack_report_t *report = &from->items[i];
        idset_t *ranks = find_or_add(whole, report->job, report->stack);
        MOVE_ALL(ranks->items, ranks->count, report->ranks.items, report->ranks.count);
    }
}

static void code_wanted(codec_t *codec, void *value)
{
    stacks_wanted_t *wanted = value;
    code_u32(codec, &wanted->session);
    code_bool(codec, &wanted->only_fences);
}

static void code_stack(codec_t *codec, stack_report_t *report)
{
    code_u32(codec, &report->job);
    code_required_string(codec, &report->stack);
    CODE_ARRAY(codec, report->ranks.items, report->ranks.count, code_u32);
}

static void code_stacks(codec_t *codec, void *value)
{
    stacks_t *stacks = value;
    CODE_ARRAY(codec, stacks->items, stacks->count, code_stack);
}

const question_type_t stacks_question = {.name = "stacks",
                                         .question = PAYLOAD(stacks_wanted_t, code_wanted),
                                         .answer = PAYLOAD(stacks_t, code_stacks),
                                         .merge = merge};
