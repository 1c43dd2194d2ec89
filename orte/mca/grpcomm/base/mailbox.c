#include "orte/mca/grpcomm/base/mailbox.h"

static uint64_t key_of(uint32_t from, uint32_t step)
{
    return (uint64_t) step << 32 | from;
}

/* Steps mostly rise, so a new slot is mostly the last. */
slot_t *mailbox_slot(mailbox_t *mailbox, uint32_t from, uint32_t step)
{
    uint32_t low = 0;
    for (uint32_t high = mailbox->count; low < high;) {
        uint32_t middle = high == mailbox->count ? high - 1 : low + (high - low) / 2;
        const slot_t *slot = &mailbox->slots[middle];
        if (slot->from == from && slot->step == step)
            return &mailbox->slots[middle];
        if (key_of(slot->from, slot->step) < key_of(from, step))
            low = middle + 1;
        else
            high = middle;
    }
    if (mailbox->count == mailbox->capacity) {
        mailbox->capacity += mailbox->capacity / 4 + 6;
        mailbox->slots = xrealloc(mailbox->slots, mailbox->capacity * sizeof(slot_t));
    }
    memmove(&mailbox->slots[low + 1], &mailbox->slots[low],
            (mailbox->count++ - low) * sizeof(slot_t));
    mailbox->slots[low] = (slot_t){.from = from, .step = step};
    return &mailbox->slots[low];
}

void mailbox_make_ready(mailbox_t *mailbox, slot_t *slot)
{
    slot->state = SLOT_READY;
    *APPEND(mailbox->ready, mailbox->ready_count) = key_of(slot->from, slot->step);
}

const slot_t *mailbox_take(mailbox_t *mailbox)
{
    if (mailbox->ready_taken == mailbox->ready_count) {
        mailbox->ready_taken = mailbox->ready_count = 0;
        return NULL;
    }
    uint64_t key = mailbox->ready[mailbox->ready_taken++];
    slot_t *slot = mailbox_slot(mailbox, (uint32_t) key, (uint32_t) (key >> 32));
    slot->state = SLOT_CONSUMED;
    return slot;
}

void mailbox_clear(mailbox_t *mailbox)
{
    for (uint32_t i = 0; i < mailbox->count; i++)
        blocks_unref(mailbox->slots[i].blocks);
    free(mailbox->slots);
    free(mailbox->ready);
}
