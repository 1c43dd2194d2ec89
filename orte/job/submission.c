#include "orte/job/submission.h"

#include "opal/util/bounds.h"

void code_submission(codec_t *codec, submission_t *submission)
{
    code_job_spec(codec, &submission->spec);
    code_job_options(codec, &submission->options);
    code_features(codec, &submission->features);
    code_string(codec, &submission->console.tag);
    for (size_t i = 0; i < STREAMS; i++)
        code_string(codec, &submission->console.files[i]);
    code_bool(codec, &submission->console.files_only);
    code_bool(codec, &submission->console.folds);
    code_seconds(codec, &submission->console.fold_delay);
    code_strv(codec, &submission->env);
    code_strv(codec, &submission->forwarded);
    code_below(codec, &submission->universe_size, MAX_RANKS + 1);
    code_u32(codec, &submission->restarts);
    CODE_ENUM(codec, submission->show_map, SHOW_KINDS);
    code_bool(codec, &submission->dry_run);
    code_bool(codec, &submission->timing);
    code_bool(codec, &submission->summary);
    code_string(codec, &submission->name);
    code_string(codec, &submission->scheduler_job);
    code_seconds(codec, &submission->timeout);
    code_seconds(codec, &submission->began);
    code_u32(codec, &submission->pid);
}

void submission_clear(submission_t *submission)
{
    code_submission(RELEASER, submission);
    *submission = (submission_t){0};
}
