#include "orte/daemon/fetches.h"

#include "opal/util/containers.h"

typedef struct fetch {
    fetches_t *all;
    requester_t requester;
    proc_t owner;
    struct fetch *prev, *next;
} fetch_t;

struct fetches {
    dataplane_t *plane;
    pmi_t *pmi;
    const job_table_t *jobs;
    fetch_t *early; /* they have overtaken their job's launch */
};

void fetches_destroy(fetches_t *fetches)
{
    fetch_t *fetch, *next;
    DL_FOREACH_SAFE (fetches->early, fetch, next)
        free(fetch);
    free(fetches);
}

static void on_served(void *context, const reply_t *reply)
{
    fetch_t *fetch = context;
    message_t message = {.type = MSG_REPLY, .request = fetch->requester.request, .reply = *reply};
    if (!payload_check_size(reply->data.size, &(problem_t){0}))
        message.reply = (reply_t){.status = REPLY_FAILED};
    dataplane_send(fetch->all->plane, fetch->requester.daemon, &message);
    free(fetch);
}

static bool may_have_data(const job_table_t *jobs, proc_t owner)
{
    const local_job_t *job = job_table_find(jobs, owner.job);
    rank_report_t rank = job ? local_job_describe_rank(job, owner.rank) : (rank_report_t){0};
    return rank.has_joined || rank.state == RANK_STARTED;
}

static void serve(fetch_t *fetch)
{
    fetches_t *fetches = fetch->all;
    if (job_table_is_yet_to_come(fetches->jobs, fetch->owner.job))
        DL_APPEND(fetches->early, fetch);
    else if (may_have_data(fetches->jobs, fetch->owner))
        pmi_serve(fetches->pmi, fetch->owner, (replier_t){on_served, fetch});
    else
        on_served(fetch, &(reply_t){.status = REPLY_NOT_FOUND});
}

static void on_fetch(void *fetches, message_t *request)
{
    serve(xmemdup(&(fetch_t){.all = fetches,
                             .requester = requester_of(request),
                             .owner = {request->job, request->rank}},
                  sizeof(fetch_t)));
}

static void on_launch(void *context, message_t *message)
{
    fetches_t *fetches = context;
    fetch_t *waiting = fetches->early, *fetch, *next;
    fetches->early = NULL;
    DL_FOREACH_SAFE (waiting, fetch, next)
        serve(fetch);
}

fetches_t *fetches_create(const daemon_parts_t *daemon)
{
    static const handler_t from_peers[] = {{MSG_FETCH, on_fetch}, {0}},
                           from_head[] = {{MSG_LAUNCH, on_launch}, {0}};
    fetches_t *fetches =
        xmemdup(&(fetches_t){.plane = daemon->plane, .pmi = daemon->pmi, .jobs = daemon->jobs},
                sizeof *fetches);
    dataplane_listen(daemon->plane, from_peers, fetches);
    overlay_listen(daemon->overlay, from_head, fetches);
    return fetches;
}
