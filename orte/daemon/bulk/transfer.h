/* What the two ends of a transfer share. The head is member 0, and the root of every xcast.
 *
 * A *chunk* is the bytes of one xcast: a byte that says whether it is to be confirmed, and then
 * encoded messages, each as a blob. The members confirm a chunk by a barrier, after taking it. */
#pragma once

#include "orte/daemon/bulk/bulk.h"
#include "orte/mca/grpcomm/base/nearness.h"

typedef struct transfer {
    bulk_t *bulk;
    uint32_t number;
    idset_t members; /* rising */
    uint32_t self;
    rollcall_nearness_t nearness;
    bool is_closing;
    watch_t *next_chunk; /* except at the head; it starts the next xcast */
    /* At the head. `failed` gets the news that a member has failed or is lost. */
    struct sender *sender;
    void (*failed)(struct sender *sender, const char *why);
    struct transfer *prev, *next;
} transfer_t;

const struct daemon_parts *bulk_daemon(const bulk_t *bulk);
/* NULL unless it is open here. */
transfer_t *transfer_find(const bulk_t *bulk, uint32_t number);

/* At the head, these two tell the other daemons too. */
transfer_t *transfer_open(bulk_t *bulk, const idset_t *daemons);
/* The `done` of each collective that is still open runs, with `is_closing` set. */
void transfer_close(transfer_t *transfer);

/* Starts the next xcast or the next barrier. `done` gets the transfer. */
void transfer_start(transfer_t *transfer, grpcomm_operation_t operation, span_t chunk,
                    grpcomm_done_fn *done);
/* Hands a chunk's messages to this daemon's modules. False if it is damaged. */
bool transfer_deliver(const transfer_t *transfer, span_t chunk);
