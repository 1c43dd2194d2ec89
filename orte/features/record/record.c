#include "orte/features/record/record.h"

static void code_options(codec_t *codec, void *value)
{
    record_options_t *options = value;

    code_string(codec, &options->path);
    code_string(codec, &options->site_path);
    CODE_ARRAY(codec, options->commands.items, options->commands.count, code_strv);
    if (codec->mode == RELEASING) {
        free(options->pattern);
        free(options->text);
    }
}

static void code_account(codec_t *codec, account_t *account)
{
    code_u32(codec, &account->rank);
    code_int(codec, &account->wait_status);
    code_seconds(codec, &account->cpu_seconds);
    code_u64(codec, &account->max_rss_kb);
}

static void code_accounts(codec_t *codec, message_t *message)
{
    host_accounts_t *accounts = message_payload(codec, message, sizeof *accounts);
    CODE_ARRAY(codec, accounts->items, accounts->count, code_account);
}

FEATURE(record, .options = PAYLOAD(record_options_t, code_options))
RECORD_MESSAGES(DEFINE_MESSAGE)
