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

/* An immutable set of blocks, at most one from each member, or of parts of them. Every set stays
 * valid until its collective ends, and the base then frees it. NULL is the empty set. */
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

    /* Since version 2 */

    /* The bytes of payload in a set, and the number of its whole blocks. */
    uint64_t (*bytes)(const rollcall_blocks_t *blocks);
    uint32_t (*count)(const rollcall_blocks_t *blocks);
    /* Piece `index` of a set that is cut into `count` of equal bytes, through blocks if need be.
     * The union of all the pieces is the set again. */
    const rollcall_blocks_t *(*piece)(rollcall_coll_t *coll, const rollcall_blocks_t *blocks,
                                      uint32_t index, uint32_t count);
    /* Puts a set aside; and gives the union of all that have been. For many sets this is cheaper
     * than joining them one by one. */
    void (*collect)(rollcall_coll_t *coll, const rollcall_blocks_t *blocks);
    const rollcall_blocks_t *(*collected)(rollcall_coll_t *coll);
    /* As `send`, with a number that the receiver finds in coll->note. */
    void (*send_noted)(rollcall_coll_t *coll, uint32_t to, uint32_t step,
                       const rollcall_blocks_t *blocks, uint64_t note);
    /* Takes back an `expect`, for a message that will never be sent. So a member can wait for
     * whichever of several comes. None may be left expected at `finish`. */
    void (*cancel)(rollcall_coll_t *coll, uint32_t from, uint32_t step);
    /* Zeroed memory, which the base frees when the collective ends, however it does. */
    void *(*allocate)(rollcall_coll_t *coll, size_t size);
} rollcall_grpcomm_host_t;

/* Which members are near each other. Both are NULL if that is not known, or if all are. */
typedef struct {
    const uint32_t
        *switch_of; /* by member: the same number for those under one switch, or in one rack */
    const uint32_t *by_switch; /* the members, in order of that number and then of their own */
} rollcall_nearness_t;

/* One member's view of one collective. */
struct rollcall_coll {
    const rollcall_grpcomm_host_t *host;
    uint32_t size;
    uint32_t self;
    uint32_t root;         /* the source of an xcast; otherwise 0 */
    const int64_t *params; /* the descriptor's int and bool parameters, by position */
    void *state; /* `state_size` bytes, zeroed, for the component's own use; the base frees them */

    /* Since version 2 */
    const rollcall_value_t *values; /* the descriptor's parameters of every type, by position */
    rollcall_nearness_t nearness;
    uint64_t note; /* of the message that `receive` has been given; 0 if it had none */
};

/* What every member knows of a collective before it starts. */
typedef struct {
    uint32_t size;
    bool is_xcast;
    const rollcall_value_t *values;
    rollcall_nearness_t nearness;
} rollcall_offer_t;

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

    /* Since version 2. If it is there and gives false, the next component that the user has named
     * takes the collective, or else `direct`. */
    bool (*accepts)(const rollcall_offer_t *offer);
} rollcall_grpcomm_module_t;

#endif
