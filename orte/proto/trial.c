#include "orte/proto/trial.h"

#include "opal/util/bounds.h"

void code_trial(codec_t *codec, trial_t *trial)
{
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

void code_trial_result(codec_t *codec, trial_result_t *result)
{
    code_seconds(codec, &result->seconds);
    code_traffic(codec, &result->sent);
    code_u32(codec, &result->steps);
    code_u32(codec, &result->busiest_daemon);
    code_traffic(codec, &result->busiest);
    code_u32(codec, &result->routes);
}

void trial_result_merge(trial_result_t *whole, const trial_result_t *part)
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
