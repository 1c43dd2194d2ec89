/* What the PMI servers ask of their daemon. All calls are made on the loop's thread. */
#pragma once

#include "opal/util/loop.h"
#include "orte/proto/requests.h"

typedef struct {
    const job_t *job; /* NULL unless it has been launched and not yet forgotten */
    local_facts_t facts;
    bool is_served; /* its ranks on this host are this server's clients */
} hosted_job_t;

typedef struct {
    void *context;
    loop_t *loop;
    const fleet_t *fleet;
    uint32_t self;

    hosted_job_t (*find_job)(void *context, uint32_t id);
    /* In order of launch, starting from 0 and ending with it. */
    uint32_t (*next_job)(void *context, uint32_t previous);
    void (*notify)(void *context, uint32_t job, const rank_event_t *event);
    /* MSG_FENCE, MSG_FETCH, or one that the head answers. */
    void (*request)(void *context, const message_t *request, replier_t replier);
    /* Something that pmi_wind_up may have been waiting for has happened. */
    callback_fn *settled;
    /* The last chance to change the environment, as libpmix may start threads. May be NULL. */
    callback_fn *starting_threads;
} pmi_host_t;

static inline const job_t *host_find_job(const pmi_host_t *host, uint32_t id)
{
    return host->find_job(host->context, id).job;
}

#define FOR_EACH_HOSTED(id, host)                                                                  \
    for (uint32_t(id) = 0; ((id) = (host)->next_job((host)->context, id));)

/* Whether the job has ranks on this host that are this server's clients. */
static inline bool host_serves(const pmi_host_t *host, uint32_t id)
{
    hosted_job_t hosted = host->find_job(host->context, id);
    return hosted.is_served && roster_count(&hosted.job->roster, host->self) > 0;
}

static inline void host_notify(const pmi_host_t *host, proc_t proc, rank_event_t event)
{
    event.rank = proc.rank;
    host->notify(host->context, proc.job, &event);
}

/* Tells one job's user, and no other. Takes the text. */
static inline void host_warn(const pmi_host_t *host, proc_t proc, char *text)
{
    host_notify(host, proc, (rank_event_t){.kind = EVENT_WARNING, .text = text});
    free(text);
}

static inline void host_fail_job(const pmi_host_t *host, uint32_t job, const problem_t *problem)
{
    host_notify(host, (proc_t){job, RANK_ALL},
                (rank_event_t){
                    .kind = EVENT_SERVER_FAILED, .code = problem->status, .text = problem->text});
}

/* A job's PMIx namespace. Open MPI 5 takes the number after the @ as the job's. */
#define NSPACE_FORMAT "rollcall-%s@%u"
