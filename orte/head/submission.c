#include "orte/head/submission.h"

#include "opal/util/bounds.h"

void submission_pack(packer_t *out, const submission_t *submission)
{
    request_pack(out, &submission->request);
    job_options_pack(out, &submission->options);
    pack_text(out, submission->console.tag);
    for (size_t i = 0; i < STREAMS; i++)
        pack_text(out, submission->console.files[i]);
    pack_u8(out, submission->console.files_only);
    pack_strv(out, &submission->env);
    pack_strv(out, &submission->forwarded);

    pack_u32(out, submission->universe_size);
    pack_u32(out, submission->show_map);
    pack_u8(out, submission->dry_run);
    pack_u8(out, submission->timing);
    pack_u8(out, submission->stack_traces);
    pack_seconds(out, submission->timeout);
    pack_seconds(out, submission->warn_after);
    pack_seconds(out, submission->began);
    pack_u32(out, submission->pid);
}

void submission_unpack(unpacker_t *in, submission_t *submission)
{
    request_unpack(in, &submission->request);
    job_options_unpack(in, &submission->options);
    submission->console.tag = unpack_optional_text(in);
    for (size_t i = 0; i < STREAMS; i++)
        submission->console.files[i] = unpack_optional_text(in);
    submission->console.files_only = unpack_u8(in);
    submission->env = unpack_strv(in);
    submission->forwarded = unpack_strv(in);

    submission->universe_size = unpack_below(in, MAX_RANKS + 1);
    submission->show_map = unpack_below(in, SHOW_KINDS);
    submission->dry_run = unpack_u8(in);
    submission->timing = unpack_u8(in);
    submission->stack_traces = unpack_u8(in);
    submission->timeout = unpack_seconds(in);
    submission->warn_after = unpack_seconds(in);
    submission->began = unpack_seconds(in);
    submission->pid = unpack_u32(in);
}

void submission_clear(submission_t *submission)
{
    request_clear(&submission->request);
    job_options_clear(&submission->options);
    strv_clear(&submission->forwarded);
    free(submission->console.tag);
    for (size_t i = 0; i < STREAMS; i++)
        free(submission->console.files[i]);
    strv_clear(&submission->env);
    *submission = (submission_t){0};
}
