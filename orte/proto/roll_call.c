#include "orte/proto/roll_call.h"

#include "opal/util/text.h"

static void code_roll_call(codec_t *codec, void *value)
{
    code_bool(codec, &((roll_call_t *) value)->with_usage);
}

static void code_rank(codec_t *codec, rank_report_t *rank)
{
    code_proc(codec, &rank->proc);
    code_u32(codec, &rank->pid);
    CODE_ENUM(codec, rank->state, RANK_STATES);
    code_bool(codec, &rank->has_joined);
    code_int(codec, &rank->wait_status);
    CODE_ENUM(codec, rank->usage.activity, ACTIVITIES);
    code_seconds(codec, &rank->usage.cpu_seconds);
    code_u32(codec, &rank->usage.cpu_percent);
    code_u64(codec, &rank->usage.rss_kb);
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

static void code_local_wait(codec_t *codec, local_wait_t *wait)
{
    code_u32(codec, &wait->job);
    code_required_string(codec, &wait->purpose);
    CODE_ARRAY(codec, wait->missing, wait->missing_count, code_u32);
    code_bool(codec, &wait->is_certain);
}

static void code_stuck(codec_t *codec, stuck_report_t *stuck)
{
    code_u32(codec, &stuck->job);
    code_required_string(codec, &stuck->path);
    CODE_ARRAY(codec, stuck->daemons, stuck->daemon_count, code_host);
}

static void code_answer(codec_t *codec, void *value)
{
    roll_answer_t *answer = value;
    CODE_ARRAY(codec, answer->ranks, answer->rank_count, code_rank);
    CODE_ARRAY(codec, answer->groups, answer->group_count, code_group_report);
    CODE_ARRAY(codec, answer->fences, answer->fence_count, code_fence);
    CODE_ARRAY(codec, answer->local_waits, answer->local_wait_count, code_local_wait);
    CODE_ARRAY(codec, answer->stuck, answer->stuck_count, code_stuck);
}

static void merge_group(roll_answer_t *whole, group_report_t *report)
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
    *report = (group_report_t){0};
}

static void merge_fence(roll_answer_t *whole, fence_report_t *fence)
{
    for (size_t i = 0; i < whole->fence_count; i++) {
        fence_report_t *known = &whole->fences[i];
        if (known->sequence == fence->sequence &&
            grpcomm_is_same_group(&known->group, &fence->group)) {
            MOVE_ALL(known->awaited, known->awaited_count, fence->awaited, fence->awaited_count);
            return;
        }
    }
    *APPEND(whole->fences, whole->fence_count) = *fence;
    *fence = (fence_report_t){0};
}

static void merge_local_wait(roll_answer_t *whole, local_wait_t *wait)
{
    for (size_t i = 0; i < whole->local_wait_count; i++) {
        local_wait_t *known = &whole->local_waits[i];
        if (known->job == wait->job && same_text(known->purpose, wait->purpose)) {
            MOVE_ALL(known->missing, known->missing_count, wait->missing, wait->missing_count);
            known->is_certain &= wait->is_certain;
            return;
        }
    }
    *APPEND(whole->local_waits, whole->local_wait_count) = *wait;
    *wait = (local_wait_t){0};
}

static void merge_stuck(roll_answer_t *whole, stuck_report_t *stuck)
{
    for (size_t i = 0; i < whole->stuck_count; i++) {
        stuck_report_t *known = &whole->stuck[i];
        if (known->job == stuck->job && same_text(known->path, stuck->path)) {
            MOVE_ALL(known->daemons, known->daemon_count, stuck->daemons, stuck->daemon_count);
            return;
        }
    }
    *APPEND(whole->stuck, whole->stuck_count) = *stuck;
    *stuck = (stuck_report_t){0};
}

static void merge(void *whole, void *part)
{
    roll_answer_t *to = whole, *from = part;
    MOVE_ALL(to->ranks, to->rank_count, from->ranks, from->rank_count);
    for (size_t i = 0; i < from->group_count; i++)
        merge_group(to, &from->groups[i]);
    for (size_t i = 0; i < from->fence_count; i++)
        merge_fence(to, &from->fences[i]);
    for (size_t i = 0; i < from->local_wait_count; i++)
        merge_local_wait(to, &from->local_waits[i]);
    for (size_t i = 0; i < from->stuck_count; i++)
        merge_stuck(to, &from->stuck[i]);
}

const question_type_t roll_call_question = {.name = "roll call",
                                            .question = PAYLOAD(roll_call_t, code_roll_call),
                                            .answer = PAYLOAD(roll_answer_t, code_answer),
                                            .merge = merge};
