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
    stacks_t answer;
    struct tracing *prev, *next;
} tracing_t;

typedef struct tracings {
    const daemon_parts_t *daemon;
    tracing_t *open;
} tracings_t;

/* A sampled stack follows a line with its counts. */
static void add_stack(stacks_t *answer, proc_t proc, const char *text)
{
    char *end;
    sample_count_t count = {.proc = proc, .outside = (uint32_t) strtoul(text, &end, 10)};
    count.all = (uint32_t) strtoul(end, &end, 10);
    bool is_sampled = end > text && *end == '\n';
    if (is_sampled)
        *APPEND(answer->samples, answer->sample_count) = count;
    stacks_add(answer, proc, is_sampled ? end + 1 : text);
}

static void on_stacks(void *context, const strv_t *taken)
{
    tracing_t *tracing = context;
    for (size_t i = 0; i < tracing->pids.count; i++)
        add_stack(&tracing->answer, tracing->procs[i], taken->items[i]);
    if (tracing->all) {
        reducer_answer(tracing->asking, &tracing->answer);
        DL_DELETE(tracing->all->open, tracing);
    }
    payload_clear(&stacks_question.answer, &tracing->answer);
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
        if (!rank.pid) {
            stacks_add(&tracing->answer, rank.proc,
                       rank.state == RANK_ENDED ? "it has ended" : "it has not started");
            continue;
        }
        *APPEND(tracing->procs, tracing->count) = rank.proc;
        idset_add(&tracing->pids, rank.pid);
        if (wanted->only_fences)
            return;
    }
}

/* Half of the head's patience is left for the way back. */
static void respond(void *context, asking_t asking, const void *question)
{
    const stacks_wanted_t *wanted = question;
    double seconds = wanted->options.sample_seconds + MIN(asking.seconds, STACKS_SECONDS) / 2;
    tracings_t *all = context;
    tracing_t *tracing = xmemdup(&(tracing_t){.all = all, .asking = asking}, sizeof *tracing);
    DL_APPEND(all->open, tracing);
    for (const local_job_t *job = NULL; (job = job_table_next(all->daemon->jobs, job));)
        add_ranks(tracing, job, wanted);
    if (tracing->pids.count > 0)
        stacks_take(&tracing->pids, wanted, seconds, on_stacks, tracing);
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
