/* Stands in for a host's PMI servers, and checks the results of fences. */
#include "orte/sim/random.h"
#include "test/simulation/ranks.h"

/* A request to the daemon. The tasks may have gone by the time of its reply. */
typedef struct call {
    pmi_t *pmi;
    uint32_t job;
    tasks_t *tasks;
    rank_t *rank; /* NULL for a fence */
    struct call *prev, *next;
} call_t;

struct pmi {
    platform_t *host;
    const pmi_host_t *daemon;
    call_t *calls;
    proc_t *deaths; /* that it has been told of */
    size_t death_count;
};

void server_notify(const rank_t *rank, unsigned kind, int code)
{
    host_notify(rank->tasks->host->pmi->daemon, (proc_t){rank->tasks->job->id, rank->number},
                (rank_event_t){.kind = kind, .code = code});
}

static bool has_heard_of_death(const pmi_t *pmi, proc_t proc)
{
    for (size_t i = 0; i < pmi->death_count; i++)
        if (proc_compare(&pmi->deaths[i], &proc) == 0)
            return true;
    return false;
}

static bool has_lost_all_ranks(const tasks_t *tasks, uint32_t daemon)
{
    const roster_t *roster = &tasks->job->roster;
    const pmi_t *pmi = tasks->host->pmi;
    uint32_t dead = 0;
    for (uint32_t i = 0; i < roster_count(roster, daemon); i++)
        dead += has_heard_of_death(pmi, (proc_t){tasks->job->id, roster_ranks(roster, daemon)[i]});
    return dead == roster_count(roster, daemon);
}

/* Each host brings its number and the fence's, so the result is known. It may lack only a host of
 * whose ranks' deaths we have been told. */
static void check_fence(const tasks_t *tasks, span_t result)
{
    unpacker_t in = {.rest = result};
    for (uint32_t daemon = 0; daemon < tasks->host->fleet->size; daemon++) {
        if (has_lost_all_ranks(tasks, daemon) &&
            (in.rest.size == 0 || load_u32(in.rest.data) != daemon))
            continue;
        in.failed |= unpack_u32(&in) != daemon || unpack_u32(&in) != tasks->fences_done;
        unpack_span(&in, tasks->fence_bytes);
    }
    if (in.failed || in.rest.size > 0)
        world_violate(tasks->host->world, "fence %u has a wrong result on daemon %u",
                      tasks->fences_done, tasks->host->self);
}

static void on_reply(void *context, const reply_t *reply)
{
    call_t *call = context;
    tasks_t *tasks = call->tasks;
    if (tasks && call->rank) {
        rank_resume(call->rank, IN_CALL, reply);
    } else if (tasks) {
        if (reply->status == REPLY_OK)
            check_fence(tasks, reply->data);
        tasks->fences_done++;
        tasks->is_fencing = false;
        for (uint32_t i = 0; i < tasks->count; i++)
            rank_resume(&tasks->ranks[i], IN_FENCE, reply);
    }
    DL_DELETE(call->pmi->calls, call);
    free(call);
}

void server_call_daemon(tasks_t *tasks, rank_t *rank, message_t request)
{
    pmi_t *pmi = tasks->host->pmi;
    call_t *call = xmemdup(
        &(call_t){.pmi = pmi, .job = tasks->job->id, .tasks = tasks, .rank = rank}, sizeof *call);
    DL_APPEND(pmi->calls, call);
    if (rank)
        rank->state = IN_CALL;
    request.job = tasks->job->id;
    pmi->daemon->request(pmi->daemon->context, &request, (replier_t){on_reply, call});
}

/* As libpmix does, it stops waiting for a rank that has died in a job that is to outlive it. */
void server_review_fence(tasks_t *tasks)
{
    uint32_t entered = 0, dead = 0, bytes = tasks->fence_bytes;
    for (uint32_t i = 0; i < tasks->count; i++) {
        entered += tasks->ranks[i].state == IN_FENCE;
        dead += tasks->ranks[i].state == DEAD && tasks->job->options.outlives_ranks;
    }
    if (tasks->is_fencing || entered == 0 || entered + dead < tasks->count)
        return;
    tasks->is_fencing = true;
    packer_t mine = {0};
    pack_u32(&mine, tasks->host->self);
    pack_u32(&mine, tasks->fences_done);
    uint64_t random = bytes; /* so that it does not shrink */
    for (uint32_t i = 0; i < bytes / sizeof random; i++)
        pack_u64(&mine, random_next(&random));
    server_call_daemon(tasks, NULL,
                       (message_t){.type = MSG_FENCE,
                                   .fence = {.purpose = "fence",
                                             .procs = &(proc_t){tasks->job->id, RANK_ALL},
                                             .proc_count = 1,
                                             .contribution = span_of(mine.bytes)}});
    bytes_unref(mine.bytes);
}

void server_forget_tasks(const tasks_t *tasks)
{
    for (call_t *call = tasks->host->pmi->calls; call; call = call->next)
        call->tasks = call->tasks == tasks ? NULL : call->tasks;
}

pmi_t *platform_serve_pmi(platform_t *platform, const pmi_host_t *host)
{
    return platform->pmi = xmemdup(&(pmi_t){.host = platform, .daemon = host}, sizeof(pmi_t));
}

void pmi_destroy(pmi_t *pmi)
{
    free(pmi->deaths);
    free(pmi);
}

void pmi_learn_job(pmi_t *pmi, const job_t *job)
{
    pmi->host->known_jobs++;
}

void pmi_forget_job(pmi_t *pmi, uint32_t job)
{
    pmi->host->known_jobs--;
    for (const call_t *call = pmi->calls; call; call = call->next)
        if (call->job == job)
            world_violate(pmi->host->world, "daemon %u has left a request of job %u unanswered",
                          pmi->host->self, job);
}

bool pmi_is_reading(const pmi_t *pmi, proc_t proc)
{
    return false;
}

void pmi_describe_waits(const pmi_t *pmi, roll_answer_t *roll)
{
}

void pmi_serve(pmi_t *pmi, proc_t owner, replier_t replier)
{
    reply_to(replier, &(reply_t){.status = REPLY_OK, .data = span_of_text("data")});
}

bool pmi_wind_up(pmi_t *pmi, bool at_once)
{
    return true;
}

void pmi_remove_files(pmi_t *pmi)
{
}

void pmi_deliver(pmi_t *pmi, const notification_t *event)
{
    if (event->is_death)
        *APPEND(pmi->deaths, pmi->death_count) = event->source;
}
