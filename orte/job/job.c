#include "orte/job/job.h"

#include <sys/param.h>

void code_job_options(codec_t *codec, job_options_t *options)
{
    code_job_params(codec, &options->params);
    code_u32(codec, &options->stdin_rank);
    code_bool(codec, &options->stdin_inherited);
    CODE_ENUM(codec, options->stdout_kind, STDOUT_KINDS);
    code_bool(codec, &options->merge_stderr);
    code_rank_ranges(codec, &options->output_from);
    code_bool(codec, &options->has_stdout_files);
    code_bool(codec, &options->report_bindings);
    code_bool(codec, &options->outlives_ranks);
    code_bool(codec, &options->frees_slots_early);
    code_u64(codec, &options->limits.core);
    code_u64(codec, &options->limits.stack);
    code_u32(codec, &options->umask);
    code_string(codec, &options->prefix);
    code_string(codec, &options->scheduler);
    code_string(codec, &options->pmi.gds);
    CODE_ENUM(codec, options->pmi.reordering, REORDERING_KINDS);
    code_bool(codec, &options->pmi.is_large);
    code_bool(codec, &options->pmi.by_port);
    code_bool(codec, &options->pmi.hides_universe);
}

job_options_t job_options_copy(const job_options_t *options)
{
    job_options_t copy = {0};
    CODE_COPY(code_job_options, job_options_t, &copy, options);
    return copy;
}

/* Only a timeout that the user has set limits the time that a scheduler or a handler allows. */
static double longest_grace(const job_options_t *options)
{
    const job_params_t *params = &options->params;
    return params->odls_base_sigkill_timeout_is_set ? params->odls_base_sigkill_timeout : INT32_MAX;
}

double ending_grace(ending_t ending, const job_options_t *options)
{
    /* So that the scheduler's own SIGKILL is the first, where it sends one. */
    enum { SLACK_SECONDS = 2 };
    return ending.manner == END_BY_SCHEDULER
               ? MIN(ending.scheduler_grace + SLACK_SECONDS, longest_grace(options))
               : options->params.odls_base_sigkill_timeout;
}

double handler_grace(const job_options_t *options)
{
    enum { USUAL_SECONDS = 30 }; /* as under torchrun, Slurm and Kubernetes */
    return MAX(options->params.odls_base_sigkill_timeout,
               MIN(USUAL_SECONDS, longest_grace(options)));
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

/* A spawned job follows its parent, as ranks that share a communicator must reorder alike. */
void job_settle_pmi(job_t *job, const job_t *parent)
{
    enum { MOST_REORDERED = 32768 }; /* beyond that, rank 0 would need a matrix of over 8 GB */
    pmi_options_t *pmi = &job->options.pmi;
    uint32_t lazy_from = job->options.params.pmi_lazy_from;
    if (parent) {
        pmi->is_large = parent->options.pmi.is_large;
        pmi->reordering = parent->options.pmi.reordering;
        return;
    }
    pmi->is_large = lazy_from && job->map.size >= lazy_from;
    if (pmi->reordering == REORDERING_ON_ONE_HOST && job->roster.host_count > 1)
        pmi->reordering = REORDERING_OFF;
    if (pmi->is_large && (pmi->reordering == REORDERING_UNSEEN || job->map.size > MOST_REORDERED))
        pmi->reordering = REORDERING_OFF;
}

/* libpmix cannot make a shared store with ranks left out. And Open MPI reorders a graph, and finds
 * the members of a process set, by keys of each rank that libpmix cannot serve lazily. */
bool job_is_lazy(const job_t *job)
{
    const pmi_options_t *pmi = &job->options.pmi;
    for (size_t i = 0; i < job->program_count; i++)
        if (job->programs[i].pset)
            return false;
    return pmi->is_large && pmi->reordering == REORDERING_OFF &&
           (!pmi->gds || strcmp(pmi->gds, "hash") == 0);
}

/* ds12 is slower than ds21, and only clients older than libpmix 2.1 need it. */
const char *job_pmix_stores(const job_t *job)
{
    const pmi_options_t *pmi = &job->options.pmi;
    uint32_t share_from = job->options.params.pmi_share_from;
    bool shares = share_from && job->map.size >= share_from && !job_is_lazy(job);
    return pmi->gds ? pmi->gds : shares ? "^ds12" : "hash";
}

static void code_numbering(codec_t *codec, numbering_t *numbering)
{
    code_u32(codec, &numbering->session);
    code_u32(codec, &numbering->mpirun_pid);
    code_u32(codec, &numbering->first_global_rank);
    code_u32(codec, &numbering->restart_count);
    code_below(codec, &numbering->node_count, codec->hosts + 1);
    code_series(codec, &numbering->first_node_ranks, numbering->node_count, UINT32_MAX);
    code_series(codec, &numbering->other_ranks, numbering->node_count, UINT32_MAX);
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
    code_features(codec, &job->features);
    code_numbering(codec, &job->numbering);
    code_map(codec, &job->map, job->program_count);
    if (codec->mode == DECODING && !codec->in.failed)
        job->roster = roster_create(&job->map, codec->hosts);
    else if (codec->mode == RELEASING)
        roster_clear(&job->roster);
    code_require(codec, job->numbering.node_count == 0 ||
                            job->numbering.node_count == job->roster.host_count);
}

void job_destroy(job_t *job)
{
    if (job)
        code_job(RELEASER, job);
    free(job);
}
