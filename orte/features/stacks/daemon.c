/* Takes the stacks of this host's ranks. */
#include "orte/daemon/parts.h"
#include "orte/features/stacks/stacks.h"
#include "orte/features/stacks/unwind.h"
#include "orte/hooks/hooks.h"

typedef struct tracing {
    struct tracings *all; /* NULL once the daemon has gone */
    asking_t asking;
    proc_t *procs;
    size_t count;
    idset_t pids; /* in the same order */
    struct tracing *prev, *next;
} tracing_t;

typedef struct tracings {
    const daemon_parts_t *daemon;
    tracing_t *open;
} tracings_t;

static void on_stacks(void *context, const strv_t *taken)
{
    tracing_t *tracing = context;
    if (tracing->all) {
        stacks_t stacks = {0};
        for (size_t i = 0; i < tracing->pids.count; i++)
            stacks_add(&stacks, tracing->procs[i], taken->items[i]);
        reducer_answer(tracing->asking, &stacks);
        DL_DELETE(tracing->all->open, tracing);
    }
    free(tracing->procs);
    idset_clear(&tracing->pids);
    free(tracing);
}

static void add_ranks(tracing_t *tracing, const local_job_t *job, const stacks_wanted_t *wanted)
{
    const daemon_parts_t *daemon = tracing->all->daemon;
    const job_t *description = local_job_description(job);
    if ((wanted->session && wanted->session != description->numbering.session) ||
        (wanted->only_fences && !fences_involve(daemon->fences, description->id)))
        return;
    for (uint32_t i = 0; i < roster_count(&description->roster, daemon->self); i++) {
        rank_report_t rank =
            local_job_describe_rank(job, roster_ranks(&description->roster, daemon->self)[i]);
        if (!rank.pid)
            continue;
        *APPEND(tracing->procs, tracing->count) = rank.proc;
        idset_add(&tracing->pids, rank.pid);
        if (wanted->only_fences)
            return;
    }
}

/* Half of the head's patience is left for the way back. */
static void respond(void *context, asking_t asking, const void *wanted)
{
    tracings_t *all = context;
    tracing_t *tracing = xmemdup(&(tracing_t){.all = all, .asking = asking}, sizeof *tracing);
    DL_APPEND(all->open, tracing);
    for (const local_job_t *job = NULL; (job = job_table_next(all->daemon->jobs, job));)
        add_ranks(tracing, job, wanted);
    if (tracing->pids.count > 0)
        stacks_take(tracing->pids.items, tracing->pids.count, asking.seconds / 2, on_stacks,
                    tracing);
    else
        on_stacks(tracing, &(strv_t){0});
}

static void *create(daemon_parts_t *daemon)
{
    tracings_t *all = xmemdup(&(tracings_t){.daemon = daemon}, sizeof *all);
    reducer_respond(daemon->reducer, &stacks_question, respond, all);
    return all;
}

static void destroy(void *state)
{
    tracings_t *all = state;
    for (tracing_t *tracing = all->open; tracing; tracing = tracing->next)
        tracing->all = NULL;
    free(all);
}

DAEMON_HOOKS(stacks, .create = create, .destroy = destroy)
