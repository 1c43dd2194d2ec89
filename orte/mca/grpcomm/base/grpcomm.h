/* The grpcomm base: one daemon's collectives, whatever the algorithm and whatever carries them.
 *
 * It has no clock and no sockets, so it runs unchanged in the simulator. One thread only. Every
 * member must start a group's collectives in the same order; groups are independent.
 */
#pragma once

#include "orte/mca/grpcomm/base/blocks.h"
#include "orte/mca/grpcomm/base/choice.h"
#include "orte/proto/envelope.h"

typedef struct grpcomm grpcomm_t;

/* Must not call back into the base. The arguments are borrowed. */
typedef void grpcomm_send_fn(void *context, uint32_t daemon, const grpcomm_envelope_t *envelope,
                             const blocks_t *blocks);

/* Gets a result or a failure, both borrowed, after the collective has been retired. It may run
 * before grpcomm_start returns, and may start other collectives. */
typedef void grpcomm_done_fn(void *context, const blocks_t *result, const char *failure);

typedef struct {
    grpcomm_group_t group;
    grpcomm_operation_t operation;
    const uint32_t *daemons; /* member -> daemon; borrowed until `done` */
    uint32_t size;
    uint32_t self; /* a member */
    uint32_t root; /* a member, for an xcast */
    span_t contribution;
    grpcomm_done_fn *done;
    void *context;
    rollcall_nearness_t nearness;   /* borrowed until `done` */
    const grpcomm_choice_t *choice; /* NULL for the base's; borrowed until `done` has returned */
} grpcomm_call_t;

typedef struct {
    uint64_t parked_bytes;
    uint64_t repeats;   /* messages dropped because they had come before */
    uint64_t unwanted;  /* messages that their collective ended without consuming */
    uint64_t abandoned; /* messages that were still expected when their collective finished */
} grpcomm_stats_t;

/* `choice` is borrowed for good. The limit holds for each scope. */
grpcomm_t *grpcomm_create(const grpcomm_choice_t *choice, uint64_t park_limit,
                          grpcomm_send_fn *send, void *context);
void grpcomm_destroy(grpcomm_t *base);

void grpcomm_start(grpcomm_t *base, const grpcomm_call_t *call);

/* False if the message had to be parked and there was no room. */
bool grpcomm_deliver(grpcomm_t *base, const grpcomm_envelope_t *envelope, const blocks_t *blocks);

/* Fails the collective if it is open. If it has not started here, its number will be skipped. */
void grpcomm_cancel(grpcomm_t *base, const grpcomm_group_t *group, uint64_t sequence);

/* The group's next collective takes this number, unless the group is already further. */
void grpcomm_skip_to(grpcomm_t *base, const grpcomm_group_t *group, uint64_t sequence);

/* Fails every collective, open or yet to start, that has this daemon as a member. */
void grpcomm_daemon_lost(grpcomm_t *base, uint32_t daemon);
/* As grpcomm_daemon_lost, but fails only the collectives that are open now. */
void grpcomm_daemon_unreachable(grpcomm_t *base, uint32_t daemon);

/* Fails the scope's open collectives, and frees all else that is kept for it. */
void grpcomm_forget(grpcomm_t *base, uint32_t scope);

/* How many of the group's collectives have started here, which is the next one's sequence number.
 */
uint64_t grpcomm_started(const grpcomm_t *base, const grpcomm_group_t *group);

typedef void grpcomm_group_fn(void *context, const grpcomm_group_t *group, uint64_t started);
void grpcomm_each_group(const grpcomm_t *base, grpcomm_group_fn *visit, void *context);

/* The members that an open collective expects to hear from. The caller frees the array. */
uint32_t *grpcomm_awaited(const grpcomm_t *base, const grpcomm_group_t *group, uint64_t sequence,
                          size_t *count);

const grpcomm_stats_t *grpcomm_stats(const grpcomm_t *base);
