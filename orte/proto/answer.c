#include "orte/proto/answer.h"

#include <string.h>

/* Appends the items of one array to another, and frees it. */
#define MOVE_ALL(to, to_count, from, from_count)                                                   \
    do {                                                                                           \
        for (size_t i_ = 0; i_ < (from_count); i_++)                                               \
            *APPEND(to, to_count) = (from)[i_];                                                    \
        free(from);                                                                                \
    } while (0)

void code_question(codec_t *codec, question_t *question)
{
    CODE_ENUM(codec, question->kind, QUESTIONS);
    code_seconds(codec, &question->seconds);
    CODE_ENUM(codec, question->detail, DETAIL_GPUS + 1);
    code_bool(codec, &question->head_has_ranks);
    code_strv(codec, &question->gpu_overrides);
    code_strv(codec, &question->launch_host_env);
    code_bool(codec, &question->with_usage);
    code_u32(codec, &question->stacks_of);
    code_u32(codec, &question->session);
    code_string(codec, &question->folder);
    code_string(codec, &question->library_path);
    code_seconds(codec, &question->asked_at);
    if (question->kind == QUESTION_TRIAL)
        code_trial(codec, &question->trial);
}

static void code_topology(codec_t *codec, surveyed_topology_t *topology)
{
    code_u64(codec, &topology->signature);
    code_required_string(codec, &topology->xml);
}

static void code_surveyed_host(codec_t *codec, surveyed_host_t *host)
{
    code_host(codec, &host->daemon);
    code_u64(codec, &host->signature);
    code_bytes(codec, &host->gpus);
}

static void code_rank(codec_t *codec, rank_report_t *rank)
{
    code_proc(codec, &rank->proc);
    code_u32(codec, &rank->pid);
    CODE_ENUM(codec, rank->state, RANK_STATES);
    code_bool(codec, &rank->has_joined);
    code_int(codec, &rank->wait_status);
    code_bool(codec, &rank->is_finalizing);
    CODE_ENUM(codec, rank->usage.activity, ACTIVITIES);
    code_seconds(codec, &rank->usage.cpu_seconds);
    code_u32(codec, &rank->usage.cpu_percent);
    code_u64(codec, &rank->usage.rss_kb);
}

static void code_stack(codec_t *codec, stack_report_t *report)
{
    code_u32(codec, &report->job);
    code_required_string(codec, &report->stack);
    CODE_ARRAY(codec, report->ranks, report->rank_count, code_u32);
}

static void code_group_report(codec_t *codec, group_report_t *report)
{
    code_group(codec, &report->group);
    code_u64(codec, &report->started);
    CODE_ARRAY(codec, report->daemons, report->daemon_count, code_host);
}

static void code_fence(codec_t *codec, fence_report_t *fence)
{
    code_group(codec, &fence->group);
    code_u64(codec, &fence->sequence);
    code_required_string(codec, &fence->purpose);
    CODE_ARRAY(codec, fence->procs, fence->proc_count, code_proc);
    CODE_ARRAY(codec, fence->awaited, fence->awaited_count, code_host);
}

static void code_complaint(codec_t *codec, complaint_t *complaint)
{
    code_host(codec, &complaint->daemon);
    code_required_string(codec, &complaint->text);
}

static void code_port(codec_t *codec, free_port_t *port)
{
    code_host(codec, &port->daemon);
    code_below(codec, &port->port, UINT16_MAX + 1);
    code_string(codec, &port->address);
    code_string(codec, &port->parent_address);
}

static void code_check(codec_t *codec, check_t *check)
{
    code_host(codec, &check->daemon);
    CODE_ENUM(codec, check->topic, CHECK_TOPICS);
    code_required_string(codec, &check->finding);
    code_string(codec, &check->cure);
}

void code_answer(codec_t *codec, answer_t *answer)
{
    CODE_ARRAY(codec, answer->topologies, answer->topology_count, code_topology);
    CODE_ARRAY(codec, answer->hosts, answer->host_count, code_surveyed_host);
    CODE_ARRAY(codec, answer->ranks, answer->rank_count, code_rank);
    CODE_ARRAY(codec, answer->groups, answer->group_count, code_group_report);
    CODE_ARRAY(codec, answer->fences, answer->fence_count, code_fence);
    CODE_ARRAY(codec, answer->stacks, answer->stack_count, code_stack);
    CODE_ARRAY(codec, answer->complaints, answer->complaint_count, code_complaint);
    CODE_ARRAY(codec, answer->ports, answer->port_count, code_port);
    CODE_ARRAY(codec, answer->checks, answer->check_count, code_check);
    code_trial_result(codec, &answer->trial);
}

void answer_clear(answer_t *answer)
{
    code_answer(RELEASER, answer);
    *answer = (answer_t){0};
}

static void merge_topology(answer_t *whole, surveyed_topology_t *topology)
{
    for (size_t i = 0; i < whole->topology_count; i++) {
        if (whole->topologies[i].signature == topology->signature) {
            free(topology->xml);
            return;
        }
    }
    *APPEND(whole->topologies, whole->topology_count) = *topology;
}

static void merge_group(answer_t *whole, group_report_t *report)
{
    for (size_t i = 0; i < whole->group_count; i++) {
        group_report_t *known = &whole->groups[i];
        if (known->started == report->started &&
            grpcomm_is_same_group(&known->group, &report->group)) {
            MOVE_ALL(known->daemons, known->daemon_count, report->daemons, report->daemon_count);
            return;
        }
    }
    *APPEND(whole->groups, whole->group_count) = *report;
}

static void merge_fence(answer_t *whole, fence_report_t *fence)
{
    for (size_t i = 0; i < whole->fence_count; i++) {
        fence_report_t *known = &whole->fences[i];
        if (known->sequence == fence->sequence &&
            grpcomm_is_same_group(&known->group, &fence->group)) {
            MOVE_ALL(known->awaited, known->awaited_count, fence->awaited, fence->awaited_count);
            free(fence->purpose);
            free(fence->procs);
            return;
        }
    }
    *APPEND(whole->fences, whole->fence_count) = *fence;
}

static stack_report_t *find_or_add_stack(answer_t *answer, uint32_t job, const char *stack)
{
    for (size_t i = 0; i < answer->stack_count; i++)
        if (answer->stacks[i].job == job && strcmp(answer->stacks[i].stack, stack) == 0)
            return &answer->stacks[i];
    stack_report_t *report = APPEND(answer->stacks, answer->stack_count);
    *report = (stack_report_t){job, .stack = xstrdup(stack)};
    return report;
}

void answer_add_stack(answer_t *answer, proc_t proc, const char *stack)
{
    stack_report_t *report = find_or_add_stack(answer, proc.job, stack);
    *APPEND(report->ranks, report->rank_count) = proc.rank;
}

void answer_add_check(answer_t *answer, uint32_t daemon, check_topic_t topic, const char *cure,
                      const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    *APPEND(answer->checks, answer->check_count) =
        (check_t){daemon, topic, xvasprintf(format, arguments), cure ? xstrdup(cure) : NULL};
    va_end(arguments);
}

static void merge_stack(answer_t *whole, stack_report_t *report)
{
    stack_report_t *known = find_or_add_stack(whole, report->job, report->stack);
    MOVE_ALL(known->ranks, known->rank_count, report->ranks, report->rank_count);
    free(report->stack);
}

void answer_merge(answer_t *whole, answer_t *part)
{
    MOVE_ALL(whole->hosts, whole->host_count, part->hosts, part->host_count);
    MOVE_ALL(whole->ranks, whole->rank_count, part->ranks, part->rank_count);
    MOVE_ALL(whole->complaints, whole->complaint_count, part->complaints, part->complaint_count);
    MOVE_ALL(whole->ports, whole->port_count, part->ports, part->port_count);
    MOVE_ALL(whole->checks, whole->check_count, part->checks, part->check_count);
    for (size_t i = 0; i < part->topology_count; i++)
        merge_topology(whole, &part->topologies[i]);
    for (size_t i = 0; i < part->group_count; i++)
        merge_group(whole, &part->groups[i]);
    for (size_t i = 0; i < part->fence_count; i++)
        merge_fence(whole, &part->fences[i]);
    for (size_t i = 0; i < part->stack_count; i++)
        merge_stack(whole, &part->stacks[i]);
    trial_result_merge(&whole->trial, &part->trial);
    free(part->stacks);
    free(part->topologies);
    free(part->groups);
    free(part->fences);
    *part = (answer_t){0};
}
