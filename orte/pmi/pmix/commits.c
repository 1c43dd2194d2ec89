#include "orte/pmi/pmix/commits.h"

#include "opal/util/containers.h"
#include "orte/pmi/pmix/site.h"

typedef struct {
    uint32_t rank;
    bytes_t *data;
    UT_hash_handle hh;
} handed_t;

/* What has gone to other hosts, for a job that exchanges lazily. */
typedef struct {
    uint32_t job;
    handed_t *ranks; /* the latest of each */
    bool may_be_outdated;
    UT_hash_handle hh;
} history_t;

static history_t *histories;

static history_t *find_history(uint32_t job)
{
    history_t *history;
    HASH_FIND(hh, histories, &job, sizeof job, history);
    return history;
}

/* NULL for a job that needs none. */
static history_t *open_history(uint32_t id)
{
    const job_t *job = host_find_job(site.host, id);
    history_t *history = find_history(id);
    if (!history && job && job_is_lazy(job)) {
        history = xmemdup(&(history_t){.job = id}, sizeof *history);
        HASH_ADD(hh, histories, job, sizeof history->job, history);
    }
    return history;
}

/* libpmix packs a rank's keys in the order of their first put. So while keys are only added, the
 * earlier data is how the later begins. */
static void note_handed(proc_t owner, bytes_t *data)
{
    history_t *history = open_history(owner.job);
    if (!history)
        return;
    handed_t *handed;
    HASH_FIND(hh, history->ranks, &owner.rank, sizeof owner.rank, handed);
    if (!handed) {
        handed = xmemdup(&(handed_t){.rank = owner.rank}, sizeof *handed);
        HASH_ADD(hh, history->ranks, rank, sizeof handed->rank, handed);
    }
    const bytes_t *earlier = handed->data;
    history->may_be_outdated |= earlier && (earlier->size > data->size ||
                                            memcmp(earlier->data, data->data, earlier->size) != 0);
    bytes_unref(handed->data);
    handed->data = bytes_ref(data);
}

bool commits_may_be_outdated(uint32_t job)
{
    const history_t *history = find_history(job);
    return history && history->may_be_outdated;
}

void commits_assume_outdated(uint32_t job)
{
    history_t *history = open_history(job);
    if (history)
        history->may_be_outdated = true;
}

static void handed_destroy(handed_t *handed)
{
    bytes_unref(handed->data);
    free(handed);
}

void commits_forget_job(uint32_t job)
{
    history_t *history = find_history(job);
    if (!history)
        return;
    HASH_DEL(histories, history);
    HASH_DESTROY(history->ranks, handed_destroy);
    free(history);
}

typedef struct {
    proc_t owner;
    replier_t replier;
    bytes_t *data; /* NULL if there is none to be had */
} serving_t;

static void on_served(void *context)
{
    serving_t *serving = context;
    if (serving->data)
        note_handed(serving->owner, serving->data);
    reply_to(serving->replier, &(reply_t){.status = serving->data ? REPLY_OK : REPLY_NOT_FOUND,
                                          .data = span_of(serving->data)});
    bytes_unref(serving->data);
    free(serving);
}

/* Any thread. */
static void on_committed_data(pmix_status_t status, char *data, size_t size, void *context)
{
    serving_t *serving = context;
    serving->data = status == PMIX_SUCCESS ? bytes_copy(data, size) : NULL;
    loop_post(site.host->loop, on_served, serving);
}

void commits_serve(proc_t owner, replier_t replier)
{
    serving_t *serving = xmemdup(&(serving_t){.owner = owner, .replier = replier}, sizeof *serving);
    pmix_proc_t proc = proc_to_pmix(owner);
    if (PMIx_server_dmodex_request(&proc, on_committed_data, serving) != PMIX_SUCCESS)
        on_served(serving);
}

/* It outlasts its reply if a rank has yet to commit, as libpmix holds that request until then. */
typedef struct {
    size_t references;
    const selection_t *selection;
    replier_t replier;
    bool has_replied;
    archive_writer_t writer;
} gathering_t;

typedef struct {
    gathering_t *gathering;
    proc_t owner;
} part_t;

static void gathering_unref(gathering_t *gathering)
{
    if (--gathering->references == 0)
        free(gathering);
}

static void take_part(void *context, const reply_t *reply)
{
    part_t *part = context;
    if (reply->status == REPLY_OK && !part->gathering->has_replied)
        part->gathering->selection->write(&part->gathering->writer, part->owner, reply->data);
    gathering_unref(part->gathering);
    free(part);
}

static void ask_for_part(gathering_t *gathering, proc_t owner)
{
    if (gathering->selection->includes && !gathering->selection->includes(owner))
        return;
    gathering->references++;
    part_t *part = xmemdup(&(part_t){.gathering = gathering, .owner = owner}, sizeof *part);
    commits_serve(owner, (replier_t){take_part, part});
}

static void ask_for_parts(gathering_t *gathering, proc_t proc)
{
    const job_t *job = host_find_job(site.host, proc.job);
    uint32_t self = site.host->self;
    if (proc.rank == RANK_ALL)
        for (uint32_t i = 0; i < roster_count(&job->roster, self); i++)
            ask_for_part(gathering, (proc_t){proc.job, roster_ranks(&job->roster, self)[i]});
    else if (proc.rank < job->map.size && job->map.host[proc.rank] == self)
        ask_for_part(gathering, proc);
}

static void finish_gathering(void *context)
{
    gathering_t *gathering = context;
    bytes_t *segments = archive_finish(&gathering->writer);
    gathering->has_replied = true;
    reply_to(gathering->replier, &(reply_t){.status = REPLY_OK, .data = span_of(segments)});
    bytes_unref(segments);
    gathering_unref(gathering);
}

/* Any thread. */
static void on_caught_up(pmix_status_t status, void *gathering)
{
    loop_post(site.host->loop, finish_gathering, gathering);
}

/* A rank may enter a fence without having committed, and libpmix does not say so. But it takes
 * requests in turn: once it has answered one that does nothing, it has served all that it can. */
void commits_gather(const proc_t *procs, size_t count, const selection_t *selection,
                    replier_t replier)
{
    gathering_t *gathering =
        xmemdup(&(gathering_t){.references = 1, .selection = selection, .replier = replier},
                sizeof *gathering);
    for (size_t i = 0; i < count; i++)
        ask_for_parts(gathering, procs[i]);
    if (PMIx_server_register_resources(NULL, 0, on_caught_up, gathering) != PMIX_SUCCESS)
        finish_gathering(gathering);
}
