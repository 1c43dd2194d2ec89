#include "orte/features/record/record.h"

static void code_options(codec_t *codec, void *value)
{
    record_options_t *options = value;
    code_bool(codec, &options->summary);
    code_string(codec, &options->path);
    code_string(codec, &options->site_path);
    CODE_ARRAY(codec, options->commands.items, options->commands.count, code_strv);
    if (codec->mode == RELEASING) {
        free(options->pattern);
        free(options->text);
    }
}

FEATURE(record, .options = PAYLOAD(record_options_t, code_options))
RECORD_MESSAGES(DEFINE_MESSAGE)
