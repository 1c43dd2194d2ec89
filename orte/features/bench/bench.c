#include "orte/features/bench/bench.h"

#include "opal/util/bounds.h"

static void code_trial(codec_t *codec, void *value)
{
    trial_t *trial = value;
    code_string(codec, &trial->component);
    CODE_ENUM(codec, trial->operation, GRPCOMM_OPERATIONS);
    code_below(codec, &trial->bytes, MAX_FRAME_BYTES);
    code_below(codec, &trial->burst, LONGEST_TRIAL_BURST + 1);
    code_below(codec, &trial->rounds, MOST_TRIAL_ROUNDS + 1);
}

static void code_traffic(codec_t *codec, traffic_t *traffic)
{
    code_u64(codec, &traffic->messages);
    code_u64(codec, &traffic->bytes);
}

static void code_trial_result(codec_t *codec, trial_result_t *result)
{
    code_seconds(codec, &result->seconds);
    code_traffic(codec, &result->sent);
    code_u32(codec, &result->steps);
    code_u32(codec, &result->busiest_daemon);
    code_traffic(codec, &result->busiest);
    code_u32(codec, &result->routes);
}

static void merge_results(trial_result_t *whole, const trial_result_t *part)
{
    whole->seconds = MAX(whole->seconds, part->seconds);
    whole->sent.messages += part->sent.messages;
    whole->sent.bytes += part->sent.bytes;
    whole->steps = MAX(whole->steps, part->steps);
    whole->routes |= part->routes;
    if (part->busiest.bytes > whole->busiest.bytes ||
        (part->busiest.bytes == whole->busiest.bytes &&
         part->busiest_daemon < whole->busiest_daemon)) {
        whole->busiest = part->busiest;
        whole->busiest_daemon = part->busiest_daemon;
    }
}

static void merge(void *whole, void *part)
{
    trial_answer_t *to = whole, *from = part;
    merge_results(&to->result, &from->result);
    merge_host_notes(&to->failures, &from->failures);
    merge_host_notes(&to->warnings, &from->warnings);
}

static void code_answer(codec_t *codec, void *value)
{
    trial_answer_t *answer = value;
    code_trial_result(codec, &answer->result);
    code_host_notes(codec, &answer->failures);
    code_host_notes(codec, &answer->warnings);
}

const question_type_t trial_question = {.name = "trial",
                                        .question = PAYLOAD(trial_t, code_trial),
                                        .answer = PAYLOAD(trial_answer_t, code_answer),
                                        .merge = merge};

static void code_member_count(codec_t *codec, message_t *message)
{
    code_u32(codec, message_payload(codec, message, sizeof(uint32_t)));
}

static void code_trial_body(codec_t *codec, message_t *message)
{
    code_trial(codec, message_payload(codec, message, sizeof(trial_t)));
}

static void code_tried(codec_t *codec, message_t *message)
{
    tried_t *tried = message_payload(codec, message, sizeof *tried);
    code_trial_result(codec, &tried->result);
    code_text(codec, &tried->failure);
}

BENCH_MESSAGES(DEFINE_MESSAGE)
