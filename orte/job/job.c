#include "orte/job/job.h"

#include <sys/param.h>

void job_options_pack(packer_t *out, const job_options_t *options)
{
    pack_u32(out, options->stdin_rank);
    pack_u8(out, options->stdin_inherited);
    pack_u8(out, options->terminal);
    pack_u8(out, options->merge_stderr);
    pack_u8(out, options->report_bindings);
    pack_u8(out, options->shortcuts);
    pack_u8(out, options->keep_going);
    pack_u8(out, options->loose);
    pack_u8(out, options->frees_slots_early);
    pack_seconds(out, options->sigkill_timeout);
    pack_seconds(out, options->longest_grace);
    pack_seconds(out, options->save_timeout);
    pack_u32(out, options->umask);
    pack_text(out, options->prefix);
    pack_text(out, options->scheduler);
}

void job_options_unpack(unpacker_t *in, job_options_t *options)
{
    options->stdin_rank = unpack_u32(in);
    options->stdin_inherited = unpack_u8(in);
    options->terminal = unpack_u8(in);
    options->merge_stderr = unpack_u8(in);
    options->report_bindings = unpack_u8(in);
    options->shortcuts = unpack_u8(in);
    options->keep_going = unpack_u8(in);
    options->loose = unpack_u8(in);
    options->frees_slots_early = unpack_u8(in);
    options->sigkill_timeout = unpack_seconds(in);
    options->longest_grace = unpack_seconds(in);
    options->save_timeout = unpack_seconds(in);
    options->umask = unpack_u32(in);
    options->prefix = unpack_optional_text(in);
    options->scheduler = unpack_optional_text(in);
}

job_options_t job_options_copy(const job_options_t *options)
{
    job_options_t copy = *options;
    copy.prefix = options->prefix ? xstrdup(options->prefix) : NULL;
    copy.scheduler = options->scheduler ? xstrdup(options->scheduler) : NULL;
    return copy;
}

void job_options_clear(job_options_t *options)
{
    free(options->prefix);
    free(options->scheduler);
}

void ending_pack(packer_t *out, ending_t ending)
{
    pack_u32(out, ending.manner);
    pack_seconds(out, ending.scheduler_grace);
}

ending_t ending_unpack(unpacker_t *in)
{
    ending_t ending = {.manner = unpack_below(in, END_WITH_KILL + 1)};
    ending.scheduler_grace = unpack_seconds(in);
    return ending;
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

void proc_pack(packer_t *out, proc_t proc)
{
    pack_u32(out, proc.job);
    pack_u32(out, proc.rank);
}

proc_t proc_unpack(unpacker_t *in)
{
    proc_t proc = {.job = unpack_u32(in)};
    proc.rank = unpack_u32(in);
    return proc;
}

void procs_pack(packer_t *out, const proc_t *procs, size_t count)
{
    pack_u32(out, (uint32_t) count);
    for (size_t i = 0; i < count; i++)
        proc_pack(out, procs[i]);
}

proc_t *procs_unpack(unpacker_t *in, size_t *count)
{
    *count = unpack_count(in, 8);
    proc_t *procs = NEW_ARRAY(proc_t, *count);
    for (size_t i = 0; i < *count; i++)
        procs[i] = proc_unpack(in);
    return procs;
}

void job_pack(packer_t *out, const job_t *job)
{
    pack_u32(out, job->id);
    proc_pack(out, job->parent);
    pack_u32(out, job->universe_size);
    pack_u32(out, (uint32_t) job->program_count);
    for (size_t i = 0; i < job->program_count; i++)
        program_pack(out, &job->programs[i]);
    pack_strv(out, &job->preput);
    pack_strv(out, &job->forwarded);
    pack_strv(out, &job->launch_host_env);
    job_options_pack(out, &job->options);
    map_pack(out, &job->map);
}

job_t *job_unpack(unpacker_t *in, uint32_t all_hosts)
{
    job_t *job = NEW(job_t);
    job->id = unpack_u32(in);
    job->parent = proc_unpack(in);
    job->universe_size = unpack_u32(in);
    for (uint32_t count = unpack_count(in, 16); count > 0; count--)
        program_unpack(in, APPEND(job->programs, job->program_count));
    job->preput = unpack_strv(in);
    job->forwarded = unpack_strv(in);
    job->launch_host_env = unpack_strv(in);
    job_options_unpack(in, &job->options);
    map_unpack(in, &job->map, all_hosts, (uint32_t) job->program_count);
    if (in->failed) {
        job_destroy(job);
        return NULL;
    }
    job->roster = roster_create(&job->map, all_hosts);
    return job;
}

void job_destroy(job_t *job)
{
    if (!job)
        return;
    for (size_t i = 0; i < job->program_count; i++)
        program_clear(&job->programs[i]);
    free(job->programs);
    strv_clear(&job->preput);
    strv_clear(&job->forwarded);
    strv_clear(&job->launch_host_env);
    job_options_clear(&job->options);
    map_clear(&job->map);
    roster_clear(&job->roster);
    free(job);
}
