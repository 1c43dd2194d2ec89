/* A placement while it is being worked out. Private to rmaps.
 *
 * deal.c decides how many ranks of each segment each host gets; seat.c gives each of them a place,
 * cpus and GPUs; rmaps.c numbers them; share.c divides the remaining cores among those that asked
 * for nothing in particular. pins.c does the first two from a rank file instead.
 * sequence.c fixes the counts and the order where the list of hosts does, and homes.c
 * where an earlier attempt does.
 */
#pragma once

#include "orte/rmaps/policy.h"
#include "orte/rmaps/rmaps.h"

#define NO_ROOM UINT32_MAX

/* One host. */
typedef struct {
    const map_host_t *host;
    uint32_t ranks;         /* of this job */
    uint32_t threads_dealt; /* hardware threads promised to them */
    uint32_t gpus_dealt;
    unbound_t crowding; /* why it has too many ranks to bind them, or else 0 */
    bool *taken;        /* by hardware thread; NULL without a topology */
    uint32_t *gpu_users;
    /* In a restart: the ranks whose home it is, and how many of those are yet to be dealt. */
    uint32_t returning, awaited;
    bool is_avoided;
    UT_hash_handle hh; /* by name */
} room_t;

/* The ranks of one segment on one host. */
typedef struct {
    uint32_t segment;
    room_t *room;
    uint32_t count;
    uint32_t slots;
    uint32_t *turns; /* each one's number in the segment, if that is fixed; or NULL */
} dealt_t;

/* The room of each rank of a segment. */
typedef struct {
    uint32_t *rooms;
    size_t count;
} sequence_t;

/* One rank, before it has a number. */
typedef struct {
    uint32_t segment, room;
    uint32_t order[3]; /* sorts the segment's ranks */
    uint32_t cpus, gpus;
    bool wants_share;
    unbound_t unbound;
    hwloc_const_cpuset_t beside; /* its first GPU's processors, or NULL */
} seat_t;

typedef struct {
    uint32_t number;
    UT_hash_handle hh;
} text_number_t;

typedef struct {
    uint32_t number; /* of its text */
    UT_hash_handle hh;
    unsigned long bits[];
} cpus_number_t;

typedef struct {
    const job_spec_t *spec;
    const map_pool_t *pool;
    policy_t *policies;   /* by segment */
    size_t *ranks_before; /* by segment: those that the earlier ones have asked for */
    uint32_t *homes;      /* by rank, in a restart: its room, or NO_ROOM if it must move */
    room_t *rooms;
    room_t *rooms_by_name;
    dealt_t *deals;
    size_t deal_count;
    uint64_t dealt; /* ranks */
    seat_t *seats;
    size_t seat_count;
    strv_t texts;
    text_number_t *text_numbers;
    cpus_number_t *cpus_numbers;
} plan_t;

/* The text's index in the map; takes the text. */
uint32_t plan_intern(plan_t *plan, char *text);
uint32_t plan_intern_cpus(plan_t *plan, const room_t *room, hwloc_const_cpuset_t cpus);
room_t *plan_find_room(const plan_t *plan, const char *name, problem_t *problem);

bool room_is_free(const room_t *room, const place_t *place);
void room_take(room_t *room, const place_t *place);
void room_take_cpus(room_t *room, hwloc_const_cpuset_t cpus);
/* The cpus that the policy may use, free or not, in the order to use them. Caller frees. */
const place_t **room_cpus(const room_t *room, const policy_t *policy, size_t *count);

static inline bool place_holds(const place_t *outer, const place_t *inner)
{
    return outer->first <= inner->first && inner->first < outer->end;
}

static inline bool room_is_spare(const room_t *room)
{
    return room->returning == 0 && !room->is_avoided;
}

/* For a restart: fills `homes`, and the rooms' counts of returning ranks. */
void homes_find(plan_t *plan);
bool sequence_applies(const plan_t *plan, uint32_t segment);
/* The caller frees its rooms, also if this fails. */
bool sequence_make(const plan_t *plan, uint32_t segment, sequence_t *sequence, problem_t *problem);
bool deal_segment(plan_t *plan, uint32_t segment, problem_t *problem);
bool seat_ranks(plan_t *plan, const dealt_t *deal, problem_t *problem);
void seat_give_gpus(plan_t *plan, seat_t *seat, hwloc_const_cpuset_t cpus);
bool seat_pinned_ranks(plan_t *plan, problem_t *problem);
/* `seats` are the room's, in rank order. */
void share_cores(plan_t *plan, room_t *room, seat_t **seats, size_t count);
bool bind_by_pattern(plan_t *plan, room_t *room, seat_t **seats, size_t count, problem_t *problem);
