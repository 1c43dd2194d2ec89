/* Requests whose replies are still to come. Each is failed when its peer or its job goes, so none
 * is left waiting. */
#pragma once

#include "orte/proto/message.h"

/* Runs exactly once for each request, perhaps before the request returns. The reply is borrowed. */
typedef void reply_fn(void *context, const reply_t *reply);

typedef struct {
    reply_fn *callback;
    void *context;
} replier_t;

static inline void reply_to(replier_t replier, const reply_t *reply)
{
    replier.callback(replier.context, reply);
}

static inline void reply_with_status(replier_t replier, unsigned status)
{
    reply_to(replier, &(reply_t){.status = status});
}

typedef struct requests requests_t;

requests_t *requests_create(void);
/* Fails the open requests. */
void requests_destroy(requests_t *requests);

/* Returns the number to send as the message's `request`. */
uint32_t requests_add(requests_t *requests, uint32_t peer, uint32_t job, replier_t replier);
/* Takes a MSG_REPLY. A reply whose request has been failed is dropped. */
void requests_settle(requests_t *requests, const message_t *reply);
void requests_fail_job(requests_t *requests, uint32_t job);
void requests_fail_peer(requests_t *requests, uint32_t peer);
