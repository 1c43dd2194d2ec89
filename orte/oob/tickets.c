#include "orte/oob/tickets.h"

#include "opal/util/containers.h"

typedef struct ticket {
    uint32_t number;
    uint32_t job;
    replier_t replier;
    UT_hash_handle hh;
} ticket_t;

uint32_t ticket_issue(tickets_t *tickets, uint32_t job, replier_t replier)
{
    ticket_t *ticket = NEW(ticket_t);
    *ticket = (ticket_t){.number = ++tickets->last, .job = job, .replier = replier};
    HASH_ADD(hh, tickets->open, number, sizeof ticket->number, ticket);
    return ticket->number;
}

static void settle(tickets_t *tickets, ticket_t *ticket, reply_t status, span_t data)
{
    HASH_DEL(tickets->open, ticket);
    reply_to(ticket->replier, status, data);
    free(ticket);
}

void ticket_redeem(tickets_t *tickets, unpacker_t *reply)
{
    uint32_t number = unpack_u32(reply);
    reply_t status = unpack_below(reply, REPLY_KINDS);
    ticket_t *ticket;
    HASH_FIND(hh, tickets->open, &number, sizeof number, ticket);
    if (ticket)
        settle(tickets, ticket, reply->failed ? REPLY_FAILED : status, reply->rest);
}

void tickets_cancel(tickets_t *tickets, uint32_t job)
{
    ticket_t *ticket, *next;
    HASH_ITER (hh, tickets->open, ticket, next)
        if (ticket->job == job)
            settle(tickets, ticket, REPLY_FAILED, (span_t){0});
}

void tickets_cancel_all(tickets_t *tickets)
{
    while (tickets->open)
        settle(tickets, tickets->open, REPLY_FAILED, (span_t){0});
}

packer_t reply_message(uint32_t ticket, reply_t status, span_t data)
{
    packer_t message = message_begin(MSG_REPLY);
    pack_u32(&message, ticket);
    pack_u32(&message, status);
    pack_raw(&message, data.data, data.size);
    return message;
}
