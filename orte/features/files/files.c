#include "orte/features/files/files.h"

static void code_preloaded_file(codec_t *codec, preloaded_file_t *file)
{
    code_required_string(codec, &file->path);
    code_required_string(codec, &file->name);
}

static void code_options(codec_t *codec, void *value)
{
    files_options_t *options = value;
    CODE_ARRAY(codec, options->files, options->count, code_preloaded_file);
    code_u64(codec, &options->bytes);
    if (codec->mode == RELEASING)
        strv_clear(&options->given);
}

FEATURE(files, .options = PAYLOAD(files_options_t, code_options))

/* Its name must stay inside the folder that it is put in. */
static bool stays_inside(const char *name)
{
    strv_t parts = strv_split(name, "/");
    bool ok = *name && *name != '/' && !strv_contains(&parts, "..");
    strv_clear(&parts);
    return ok;
}

static void code_piece(codec_t *codec, message_t *message)
{
    file_piece_t *file = message_payload(codec, message, sizeof *file);
    code_u32(codec, &file->session);
    code_bool(codec, &file->is_first);
    code_text(codec, &file->name);
    code_u32(codec, &file->mode);
    code_u64(codec, &file->size);
    code_u64(codec, &file->offset);
    code_tail(codec, &file->data);
    if (codec->mode == DECODING)
        code_require(codec, stays_inside(file->name) && file->size <= INT64_MAX &&
                                file->offset <= file->size);
}

FILES_MESSAGES(DEFINE_MESSAGE)

static void code_session(codec_t *codec, void *session)
{
    code_u32(codec, session);
}

const question_type_t written_question = {.name = "files written",
                                          .question = PAYLOAD(uint32_t, code_session),
                                          .answer = PAYLOAD(host_notes_t, code_host_notes),
                                          .merge = merge_host_notes};
const question_type_t removal_question = {.name = "files removed",
                                          .question = PAYLOAD(uint32_t, code_session),
                                          .answer = PAYLOAD(host_notes_t, code_host_notes),
                                          .merge = merge_host_notes};
