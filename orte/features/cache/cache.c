#include "orte/features/cache/cache.h"

#include "orte/odls/mounts.h"

static void code_folders(codec_t *codec, strv_t *folders)
{
    code_strv(codec, folders);
    code_require(codec, folders->count > 0 && folders->count <= MOST_MOUNTS);
}

static void code_options(codec_t *codec, void *options)
{
    code_folders(codec, &((cache_options_t *) options)->folders);
}

FEATURE(cache, .options = PAYLOAD(cache_options_t, code_options))

static void code_item(codec_t *codec, message_t *message)
{
    item_message_t *item = message_payload(codec, message, sizeof *item);
    code_u32(codec, &item->session);
    code_u32(codec, &item->key.node);
    code_u32(codec, &item->key.part);
    code_u32(codec, &item->arrivals);
    code_int(codec, &item->error);
    code_tail(codec, &item->data);
}

CACHE_MESSAGES(DEFINE_MESSAGE)

static void code_opening(codec_t *codec, void *value)
{
    cache_opening_t *opening = value;
    code_u32(codec, &opening->session);
    code_folders(codec, &opening->folders);
    code_u32(codec, &opening->megabytes);
    CODE_ARRAY(codec, opening->daemons.items, opening->daemons.count, code_host);
}

static void code_session(codec_t *codec, void *session)
{
    code_u32(codec, session);
}

static void code_usage(codec_t *codec, void *usage)
{
    code_u64(codec, &((cache_usage_t *) usage)->bytes);
}

static void merge_usage(void *whole, void *part)
{
    ((cache_usage_t *) whole)->bytes += ((cache_usage_t *) part)->bytes;
}

const question_type_t cache_open_question = {.name = "cache opened",
                                             .question = PAYLOAD(cache_opening_t, code_opening),
                                             .answer = PAYLOAD(host_notes_t, code_host_notes),
                                             .merge = merge_host_notes};
const question_type_t cache_close_question = {.name = "cache closed",
                                              .question = PAYLOAD(uint32_t, code_session),
                                              .answer = PAYLOAD(cache_usage_t, code_usage),
                                              .merge = merge_usage};
