/* What the daemon does for its PMIx and PMI-1 servers. */
#include "orte/daemon/state.h"

static const job_t *find_job(void *context, uint32_t id)
{
    const local_job_t *job = local_job_find(context, id);
    return job ? job->job : NULL;
}

static local_facts_t local_facts(void *context, uint32_t id)
{
    const local_job_t *job = local_job_find(context, id);
    return (local_facts_t){true, job->crowded, job->first_node_rank};
}

/* The data plane comes up now, while the ranks are busy with the rest of their start. */
static void approaching(void *context, uint32_t id)
{
    daemon_t *daemon = context;
    const job_t *job = find_job(daemon, id);
    if (job && job->roster.host_count > 1)
        dataplane_warm_up(daemon->plane);
}

static void joined(void *context, proc_t proc, protocol_t protocol)
{
    local_rank_t *rank = local_rank_find(context, proc);
    if (!rank)
        return;
    local_job_t *job = rank->job;
    if (!rank->has_joined) { /* a script may run one program after another */
        job->times.at[TIME_JOINED] = loop_now() - job->launched_at;
        local_job_report(job, protocol == PROTOCOL_PMIX ? PROGRESS_JOINED_BY_PMIX
                                                        : PROGRESS_JOINED_BY_PMI1);
    }
    rank->has_joined = rank->in_mpi = true;
}

static void finalized(void *context, proc_t proc)
{
    local_rank_t *rank = local_rank_find(context, proc);
    if (rank)
        rank->in_mpi = false;
}

static void aborted(void *context, proc_t proc, int code)
{
    local_rank_t *rank = local_rank_find(context, proc);
    if (!rank)
        return;
    rank->excused = true;
    int status = (int) ((unsigned) code % 256);
    local_job_fail(rank->job, FAILURE_ABORT, status == 0 && code != 0 ? 1 : status,
                   "rank %u on %s called MPI_Abort with code %d", proc.rank, daemon_name(context),
                   code);
}

static void says(void *context, proc_t proc, const char *text)
{
    const local_rank_t *rank = local_rank_find(context, proc);
    if (rank && !rank->job->done)
        sources_insert(rank->job->sources, proc.rank, text);
}

static void failed(void *context, uint32_t id, const problem_t *problem)
{
    local_job_t *job = local_job_find(context, id);
    if (job)
        local_job_fail(job, FAILURE_OTHER, problem->status, "on %s: %s", daemon_name(context),
                       problem->text);
}

static void settled(void *daemon)
{
    daemon_tidy_soon(daemon);
}

static void ask_head(void *context, message_type_t type, proc_t asker, span_t body,
                     replier_t replier)
{
    daemon_t *daemon = context;
    if (local_job_find(daemon, asker.job)) {
        packer_t message = message_begin(type);
        pack_u32(&message, ticket_issue(&daemon->tickets, asker.job, replier));
        proc_pack(&message, asker);
        pack_raw(&message, body.data, body.size);
        router_send(daemon->router, DAEMON_HEAD, &message);
    } else {
        reply_to(replier, REPLY_FAILED, (span_t){0});
    }
}

void services_init(daemon_t *daemon)
{
    daemon->pmi_host = (pmi_host_t){.context = daemon,
                                    .fleet = daemon->fleet,
                                    .self = daemon->self,
                                    .find_job = find_job,
                                    .local_facts = local_facts,
                                    .starting_threads = exchange_prepare_environment,
                                    .approaching = approaching,
                                    .joined = joined,
                                    .finalized = finalized,
                                    .aborted = aborted,
                                    .says = says,
                                    .failed = failed,
                                    .settled = settled,
                                    .fence = fence_start,
                                    .fetch = exchange_fetch,
                                    .ask_head = ask_head};
    daemon->pmi = pmi_create(&daemon->pmi_host, env_get(daemon->env, "TMPDIR"));
}
