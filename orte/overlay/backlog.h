/* Numbered frames that have been sent, kept until they are acknowledged so that they can be sent
 * again by another way. */
#pragma once

#include "orte/proto/message.h"

typedef struct {
    uint64_t sequence;
    uint32_t destination;
    frame_t frame;
} backlog_entry_t;

typedef struct backlog backlog_t;
typedef bool backlog_fn(void *context, const backlog_entry_t *entry);

backlog_t *backlog_create(void);
void backlog_destroy(backlog_t *backlog);
/* Takes a reference to the frame. Sequence numbers must rise. */
void backlog_add(backlog_t *backlog, const backlog_entry_t *entry);
/* Visits each entry, oldest first, and drops those for which `keep` gives false. */
void backlog_filter(backlog_t *backlog, backlog_fn *keep, void *context);
/* NULL if the backlog is empty. */
const backlog_entry_t *backlog_oldest(const backlog_t *backlog);
