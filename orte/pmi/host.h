/* What the PMIx and PMI-1 servers ask of their daemon. All calls are made on the loop thread. */
#pragma once

#include "orte/job/job.h"
#include "orte/oob/fleet.h"
#include "orte/oob/tickets.h"

typedef enum { PROTOCOL_PMIX, PROTOCOL_PMI1 } protocol_t;

typedef struct {
    const char *purpose; /* collectives with different purposes never meet */
    const proc_t *procs; /* in any order */
    size_t proc_count;
    span_t contribution;    /* of all the ranks that this server has */
    uint32_t server;        /* which it is, where a host has several */
    uint32_t other_servers; /* on this host, that will bring the same fence */
} fence_request_t;

/* How a job stands on this host. */
typedef struct {
    bool served;              /* its ranks here are this server's clients */
    bool crowded;             /* the host has more ranks than cores */
    uint32_t first_node_rank; /* the ranks of all jobs on a host are numbered together */
} local_facts_t;

typedef struct {
    void *context;
    const fleet_t *fleet;
    uint32_t self;

    /* NULL unless the job has been launched and not yet forgotten. */
    const job_t *(*find_job)(void *context, uint32_t id);
    /* Of a job that can be found. */
    local_facts_t (*local_facts)(void *context, uint32_t job);

    /* The last chance to change the environment: libpmix is about to start its threads. */
    void (*starting_threads)(void *context);
    /* A rank of the job is about to connect. */
    void (*approaching)(void *context, uint32_t job);
    void (*joined)(void *context, proc_t proc, protocol_t protocol);
    void (*finalized)(void *context, proc_t proc);
    void (*aborted)(void *context, proc_t proc, int code);
    /* Text to show as the rank's own stderr. */
    void (*says)(void *context, proc_t proc, const char *text);
    /* The job cannot go on. */
    void (*failed)(void *context, uint32_t job, const problem_t *problem);

    /* Something that pmi_wind_up may have been waiting for has happened. */
    void (*settled)(void *context);

    /* The reply has every host's contribution, one after the other. */
    void (*fence)(void *context, const fence_request_t *request, replier_t replier);
    /* The reply has what a rank on another host has committed. */
    void (*fetch)(void *context, proc_t owner, replier_t replier);
    /* `type` is MSG_SPAWN, MSG_PUBLISH, MSG_LOOKUP or MSG_UNPUBLISH. `body` is the
     * message from after its proc. */
    void (*ask_head)(void *context, message_type_t type, proc_t asker, span_t body,
                     replier_t replier);
} pmi_host_t;

/* A job's PMIx namespace. Open MPI 5 takes the number after the @ as the job's. */
#define NSPACE_FORMAT "rollcall-%s@%u"
