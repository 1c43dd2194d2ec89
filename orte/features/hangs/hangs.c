#include "orte/features/hangs/hangs.h"

FEATURE(hangs, .for_daemons = true)

static void code_watch(codec_t *codec, message_t *message)
{
    watch_order_t *order = message_payload(codec, message, sizeof *order);
    code_u32(codec, &order->number);
    code_seconds(codec, &order->seconds);
}

static void code_finding(codec_t *codec, rank_finding_t *item)
{
    code_u32(codec, &item->rank);
    CODE_ENUM(codec, item->finding, FINDINGS);
}

static void code_watched(codec_t *codec, message_t *message)
{
    findings_of_host_t *findings = message_payload(codec, message, sizeof *findings);
    code_u32(codec, &findings->number);
    CODE_ARRAY(codec, findings->items, findings->count, code_finding);
}

HANGS_MESSAGES(DEFINE_MESSAGE)
