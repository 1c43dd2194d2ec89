/* Opens UCX for one route, on a thread of its own. UCX can wait for a device for ever, or spin, and
 * the loop must go on. */
#pragma once

#define asm __asm__ /* newer UCX headers assume GNU C */

#include <ucp/api/ucp.h>

#include "orte/mca/dataplane/base/transport.h"

enum { ACTIVE_MESSAGE_ID = 1 };

typedef struct {
    const transport_host_t *host;
    route_t route;
    ucp_am_recv_callback_t on_message; /* gets this struct */
    callback_fn *on_opened;            /* likewise; runs on the loop, also for a failure */

    /* The thread's until then. */
    opening_t opening;
    ucp_context_h context;
    ucp_worker_h handle;
    int fd; /* is readable when there is progress to make */
} worker_t;

/* The struct must last as long as the process. */
void worker_open(worker_t *worker);

/* Lets the daemon that has this address connect. */
void worker_allow(span_t address);
/* The part of a daemon's address that is UCX's own, or NULL if it is damaged. */
const ucp_address_t *worker_ucx_address(span_t address);
