/* One collective at one member: its mailbox, and the rules that it holds its component to.
 * Private to the base. */
#pragma once

#include "orte/mca/grpcomm/base/grpcomm.h"
#include "orte/mca/grpcomm/base/mailbox.h"

/* What a daemon's collectives share. */
typedef struct {
    grpcomm_send_fn *send;
    void *context;
    uint64_t park_limit;
    grpcomm_stats_t stats;
} shared_t;

typedef struct collective {
    rollcall_coll_t view; /* first, so that a component's pointer leads back here */
    shared_t *shared;
    uint64_t *scope_parked;      /* the bytes that its scope has parked */
    grpcomm_envelope_t envelope; /* for the messages that this member sends */
    grpcomm_call_t call;
    const grpcomm_algorithm_t *algorithm; /* NULL until it starts here */
    mailbox_t mailbox;
    blocks_t **owned;
    const blocks_t **collected;
    void **allocated;
    size_t owned_count, collected_count, allocated_count;
    bool ended;
    bool is_skipped; /* it was cancelled before it started here */
    const blocks_t *result;
    char *failure;
    struct collective *prev, *next;
} collective_t;

collective_t *collective_create(shared_t *shared, const grpcomm_group_t *group, uint64_t sequence,
                                uint64_t *scope_parked);
void collective_destroy(collective_t *collective);

/* After any of these, `ended` says whether the collective is due to be retired. */
void collective_start(collective_t *collective, const grpcomm_call_t *call,
                      const grpcomm_algorithm_t *algorithm);
bool collective_deliver(collective_t *collective, const grpcomm_envelope_t *envelope,
                        const blocks_t *blocks);
void collective_fail(collective_t *collective, const char *format, ...) PRINTF_LIKE(2);

uint32_t *collective_awaited(const collective_t *collective, size_t *count);
