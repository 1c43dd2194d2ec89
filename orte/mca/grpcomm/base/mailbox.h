/* One collective's messages: which are expected, which have come, and which are ready for the
 * component. It keeps them until the collective ends, so that repeats are recognized. Private to
 * the base. */
#pragma once

#include "orte/mca/grpcomm/base/blocks.h"

typedef enum { SLOT_UNKNOWN, SLOT_EXPECTED, SLOT_PARKED, SLOT_READY, SLOT_CONSUMED } slot_state_t;

/* The simulator has tens of millions of these at once. */
typedef struct {
    uint32_t from, step;
    blocks_t *blocks;
    uint64_t note;
    uint32_t depth;
    slot_state_t state;
} slot_t;

/* Zero is an empty one. */
typedef struct {
    slot_t *slots; /* by step, and then by sender */
    uint32_t count, capacity;
    uint64_t *ready; /* a queue of keys */
    size_t ready_count, ready_taken;
} mailbox_t;

/* A slot is good until the next call. */
slot_t *mailbox_slot(mailbox_t *mailbox, uint32_t from, uint32_t step);
void mailbox_make_ready(mailbox_t *mailbox, slot_t *slot);
/* The one that has been ready longest, which is now consumed; or NULL. */
const slot_t *mailbox_take(mailbox_t *mailbox);
void mailbox_clear(mailbox_t *mailbox);
