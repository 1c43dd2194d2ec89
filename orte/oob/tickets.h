/* Requests whose replies are still to come. A ticket is the number that travels with both. Loop
 * thread only. */
#pragma once

#include "orte/oob/message.h"

/* Runs exactly once for each request, perhaps before the request returns. `data` is borrowed. */
typedef void reply_fn(void *context, reply_t status, span_t data);

typedef struct {
    reply_fn *callback;
    void *context;
} replier_t;

static inline void reply_to(replier_t replier, reply_t status, span_t data)
{
    replier.callback(replier.context, status, data);
}

/* Zero has none. */
typedef struct {
    struct ticket *open;
    uint32_t last;
} tickets_t;

uint32_t ticket_issue(tickets_t *tickets, uint32_t job, replier_t replier);
/* Takes the body of a MSG_REPLY. One whose ticket has been cancelled is dropped. */
void ticket_redeem(tickets_t *tickets, unpacker_t *reply);
/* Fails the requests that were made for one job, or for any. */
void tickets_cancel(tickets_t *tickets, uint32_t job);
void tickets_cancel_all(tickets_t *tickets);

/* A whole MSG_REPLY. */
packer_t reply_message(uint32_t ticket, reply_t status, span_t data);
