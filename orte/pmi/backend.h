/* Where libpmix runs: in this process, or for standing daemons in processes of its own. A backend
 * lasts as long as the process, and borrows its host and `tmpdir`. Loop thread only. */
#pragma once

#include "orte/pmi/host.h"

typedef struct backend backend_t;

/* pmi.h explains the functions that it passes on. */
struct backend {
    void (*learn_job)(backend_t *backend, const job_t *job);
    /* For the job's ranks to dial, or 0. */
    unsigned (*port)(backend_t *backend, uint32_t job);
    void (*expect_clients)(backend_t *backend, uint32_t job);
    /* Replies, once the job's shared store exists, with the variables that lead to it. */
    void (*open_store)(backend_t *backend, uint32_t job, replier_t replier);
    void (*deliver)(backend_t *backend, const notification_t *event);
    /* Acts on all that libpmix has said about the job's ranks so far. May be NULL. */
    void (*catch_up)(backend_t *backend, uint32_t job);
    /* May be NULL. */
    bool (*is_reading)(const backend_t *backend, proc_t proc);
    void (*serve)(backend_t *backend, proc_t owner, replier_t replier);
    void (*forget_job)(backend_t *backend, uint32_t job);
    bool (*wind_up)(backend_t *backend, bool at_once);
};
