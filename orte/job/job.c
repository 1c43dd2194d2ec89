#include "orte/job/job.h"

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
    pack_u32(out, options->umask);
    pack_text(out, options->prefix);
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
    options->umask = unpack_u32(in);
    options->prefix = unpack_optional_text(in);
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
    free(job->options.prefix);
    map_clear(&job->map);
    roster_clear(&job->roster);
    free(job);
}
