#include "orte/job/job.h"

#include <sys/param.h>

void code_job_options(codec_t *codec, job_options_t *options)
{
    code_u32(codec, &options->stdin_rank);
    code_bool(codec, &options->stdin_inherited);
    code_bool(codec, &options->terminal);
    code_bool(codec, &options->merge_stderr);
    code_bool(codec, &options->report_bindings);
    code_bool(codec, &options->shortcuts);
    code_bool(codec, &options->keep_going);
    code_bool(codec, &options->loose);
    code_bool(codec, &options->frees_slots_early);
    code_seconds(codec, &options->sigkill_timeout);
    code_seconds(codec, &options->longest_grace);
    code_seconds(codec, &options->save_timeout);
    code_u32(codec, &options->umask);
    code_string(codec, &options->prefix);
    code_string(codec, &options->scheduler);
}

job_options_t job_options_copy(const job_options_t *options)
{
    job_options_t copy = *options;
    copy.prefix = options->prefix ? xstrdup(options->prefix) : NULL;
    copy.scheduler = options->scheduler ? xstrdup(options->scheduler) : NULL;
    return copy;
}

double ending_grace(ending_t ending, const job_options_t *options)
{
    /* So that the scheduler's own SIGKILL is the first, where it sends one. */
    enum { SLACK_SECONDS = 2 };
    return ending.manner == END_BY_SCHEDULER
               ? MIN(ending.scheduler_grace + SLACK_SECONDS, options->longest_grace)
               : options->sigkill_timeout;
}

int proc_compare(const void *a, const void *b)
{
    const proc_t *left = a, *right = b;
    if (left->job != right->job)
        return left->job < right->job ? -1 : 1;
    return (left->rank > right->rank) - (left->rank < right->rank);
}

void code_proc(codec_t *codec, proc_t *proc)
{
    code_u32(codec, &proc->job);
    code_u32(codec, &proc->rank);
}

void code_job(codec_t *codec, job_t *job)
{
    code_u32(codec, &job->id);
    code_proc(codec, &job->parent);
    code_u32(codec, &job->universe_size);
    CODE_ARRAY(codec, job->programs, job->program_count, code_program);
    code_strv(codec, &job->preput);
    code_strv(codec, &job->forwarded);
    code_strv(codec, &job->launch_host_env);
    code_job_options(codec, &job->options);
    code_map(codec, &job->map, job->program_count);
    if (codec->mode == DECODING && !codec->in.failed)
        job->roster = roster_create(&job->map, codec->hosts);
    else if (codec->mode == RELEASING)
        roster_clear(&job->roster);
}

void job_destroy(job_t *job)
{
    if (job)
        code_job(RELEASER, job);
    free(job);
}
