#include "orte/job/submission.h"

#include "opal/util/bounds.h"

static void code_preloaded_file(codec_t *codec, preloaded_file_t *file)
{
    code_required_string(codec, &file->path);
    code_required_string(codec, &file->name);
}

void code_submission(codec_t *codec, submission_t *submission)
{
    code_request(codec, &submission->request);
    code_job_options(codec, &submission->options);
    code_string(codec, &submission->console.tag);
    for (size_t i = 0; i < STREAMS; i++)
        code_string(codec, &submission->console.files[i]);
    code_bool(codec, &submission->console.files_only);
    code_strv(codec, &submission->env);
    code_strv(codec, &submission->forwarded);
    CODE_ARRAY(codec, submission->preloads, submission->preload_count, code_preloaded_file);
    code_below(codec, &submission->universe_size, MAX_RANKS + 1);
    code_u32(codec, &submission->restarts);
    CODE_ENUM(codec, submission->show_map, SHOW_KINDS);
    code_bool(codec, &submission->dry_run);
    code_bool(codec, &submission->timing);
    code_bool(codec, &submission->stack_traces);
    code_bool(codec, &submission->summary);
    CODE_ARRAY(codec, submission->commands.items, submission->commands.count, code_strv);
    code_string(codec, &submission->name);
    code_string(codec, &submission->record);
    code_string(codec, &submission->site_record);
    code_string(codec, &submission->scheduler_job);
    code_seconds(codec, &submission->timeout);
    code_seconds(codec, &submission->warn_after);
    code_seconds(codec, &submission->began);
    code_u32(codec, &submission->pid);
}

void submission_clear(submission_t *submission)
{
    code_submission(RELEASER, submission);
    *submission = (submission_t){0};
}
