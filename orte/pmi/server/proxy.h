/* One server, as its daemon sees it. What the server asks for goes to the host, except as below.
 * Loop thread only. */
#pragma once

#include "orte/pmi/host.h"

typedef struct proxy proxy_t;

typedef struct {
    /* A rank has dialled, and the server is not running. Must start it, give it up, or destroy the
     * proxy. */
    void (*wanted)(void *context);
    /* One of the job's ranks has got as far as libpmix. */
    void (*connected)(void *context, uint32_t job);
    /* It has failed a job, and may do so to the next. */
    void (*failed_job)(void *context);
    void (*request)(void *context, message_t *request, replier_t replier);
    /* Its process has gone. The proxy may be started again, or destroyed. */
    void (*exited)(void *context, const problem_t *how);
} proxy_handlers_t;

/* Listens, but starts nothing. Borrows the host. */
proxy_t *proxy_create(const pmi_host_t *host, const proxy_handlers_t *handlers, void *context);
/* Only while it is not running. */
void proxy_destroy(proxy_t *proxy);
unsigned proxy_port(const proxy_t *proxy);

bool proxy_start(proxy_t *proxy, const char *folder, problem_t *problem);
bool proxy_is_running(const proxy_t *proxy);
/* For one that cannot be started. From now on, the job of any rank that dials fails with `why`. */
void proxy_give_up(proxy_t *proxy, const problem_t *why);
/* `exited` follows. */
void proxy_stop(proxy_t *proxy, bool at_once);

/* These reach the server only between its start and its stop. */
void proxy_learn_job(proxy_t *proxy, const job_t *job, bool is_served);
void proxy_expect_clients(proxy_t *proxy, uint32_t job);
void proxy_open_store(proxy_t *proxy, uint32_t job, replier_t replier);
void proxy_deliver(proxy_t *proxy, const notification_t *event);
void proxy_catch_up(proxy_t *proxy);
void proxy_serve(proxy_t *proxy, proc_t owner, replier_t replier);
void proxy_forget_job(proxy_t *proxy, uint32_t job);
