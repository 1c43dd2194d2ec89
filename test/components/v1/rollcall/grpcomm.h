/* The interface of a grpcomm component: one collective algorithm.
 *
 * A component is a pure state machine. It has no globals, clock or sockets, sees the members of a
 * collective as 0..size-1, and acts only through `coll->host`. It is called on one thread and is
 * never re-entered. The base takes care of messages that come early, twice or late, of telling
 * collectives apart, and of members that are lost.
 */
#ifndef ROLLCALL_GRPCOMM_H
#define ROLLCALL_GRPCOMM_H

#include <stddef.h>

#include <rollcall/mca.h>

/* An immutable set of blocks, at most one from each member. Every set stays valid until its
 * collective ends, and the base then frees it. NULL is the empty set. */
typedef struct rollcall_blocks rollcall_blocks_t;

typedef struct rollcall_coll rollcall_coll_t;

/* A call that breaks the rules fails the collective, with a message, and later calls do nothing. */
typedef struct {
    /* Sends once for each pair (to, step). Steps are labels of the component's choosing. */
    void (*send)(rollcall_coll_t *coll, uint32_t to, uint32_t step,
                 const rollcall_blocks_t *blocks);
    /* Asks, once for each pair, for `receive` to be called with that message. */
    void (*expect)(rollcall_coll_t *coll, uint32_t from, uint32_t step);
    /* Ends this member's part. `result` has every member's block, or just the root's in an xcast.
     */
    void (*finish)(rollcall_coll_t *coll, const rollcall_blocks_t *result);
    /* The union of two sets that share no member. No payload is copied. */
    const rollcall_blocks_t *(*join)(rollcall_coll_t *coll, const rollcall_blocks_t *a,
                                     const rollcall_blocks_t *b);
    /* The set's blocks from the `count` members that start at `first`, wrapping round at `size`. */
    const rollcall_blocks_t *(*slice)(rollcall_coll_t *coll, const rollcall_blocks_t *blocks,
                                      uint32_t first, uint32_t count);
} rollcall_grpcomm_host_t;

/* One member's view of one collective. */
struct rollcall_coll {
    const rollcall_grpcomm_host_t *host;
    uint32_t size;
    uint32_t self;
    uint32_t root;         /* the source of an xcast; otherwise 0 */
    const int64_t *params; /* the descriptor's int and bool parameters, by position */
    void *state; /* `state_size` bytes, zeroed, for the component's own use; the base frees them */
};

typedef struct {
    /* `own` is this member's block. In an xcast it is NULL except at the root. */
    void (*start)(rollcall_coll_t *coll, const rollcall_blocks_t *own);
    /* An expected message has come. Those expected together may come in any order. */
    void (*receive)(rollcall_coll_t *coll, uint32_t from, uint32_t step,
                    const rollcall_blocks_t *blocks);
} rollcall_grpcomm_algorithm_t;

typedef struct {
    size_t state_size;
    rollcall_grpcomm_algorithm_t allgather; /* a barrier is an allgather of empty blocks */
    rollcall_grpcomm_algorithm_t xcast;     /* leave it out to use that of `direct` */
} rollcall_grpcomm_module_t;

#endif
