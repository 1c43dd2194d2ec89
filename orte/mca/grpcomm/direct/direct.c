/* direct: contributions roll up a wide tree over the members, and the root releases the result.
 *
 * How it does is the root's choice, by the bytes that it expects, and the others wait for whichever
 * comes:
 *
 *   few    whole, down the tree that they came up, over links that are open already
 *   more   whole, down a binomial tree, so that no port sends many copies in a row
 *   many   in pieces, which take turns down two binary trees. The first leave while the last
 *          contributions are still coming up, and every port sends about as much as it receives
 *
 * An xcast is the release alone. This uses only the public interface.
 */
#include <rollcall/grpcomm.h>

#include "trees.h"

enum { RADIX, BINOMIAL_FROM, PIECES_FROM };    /* parameters */
enum { ROLLUP, WHOLE, BINOMIAL, FIRST_PIECE }; /* steps; piece N goes down tree N % 2 */
enum { MORE_TO_COME, LAST_OF_ITS_TREE };       /* notes on pieces */
enum { MOST_PIECES = 64, SHALLOW_LEVELS = 6, BLOCK_HEADER_BYTES = 12 };

typedef struct {
    uint32_t position; /* in the wide tree, which keeps to the order of the members */
    wide_place_t wide;
    uint32_t near_position, near_root; /* in the others, which keep those of a switch together */
    uint32_t awaited;                  /* children that have not rolled up */
    const rollcall_blocks_t *gathered;
    const rollcall_blocks_t *unreleased; /* at the root */
    uint32_t pieces;                     /* that have been sent or received */
    uint32_t trees_done;
} state_t;

static uint32_t wide_member(const rollcall_coll_t *coll, uint32_t position)
{
    return (position + coll->root) % coll->size;
}

static uint32_t near_member(const rollcall_coll_t *coll, uint32_t position)
{
    uint32_t index = (position + ((const state_t *) coll->state)->near_root) % coll->size;
    return coll->nearness.by_switch ? coll->nearness.by_switch[index] : index;
}

static uint32_t near_index(const rollcall_coll_t *coll, uint32_t member)
{
    const uint32_t *switch_of = coll->nearness.switch_of, *order = coll->nearness.by_switch;
    uint32_t low = 0;
    for (uint32_t high = order ? coll->size : 0; low < high;) {
        uint32_t middle = low + (high - low) / 2, other = order[middle];
        if (switch_of[other] == switch_of[member] ? other < member
                                                  : switch_of[other] < switch_of[member])
            low = middle + 1;
        else
            high = middle;
    }
    return order ? low : member;
}

/* A wide tree has few hops, which matters most where there are two levels of it. In a deeper one,
 * the time that each parent spends on its children adds up to more than narrower levels would. */
static uint32_t radix_of(const rollcall_coll_t *coll)
{
    uint64_t radix = (uint64_t) coll->values[RADIX].integer;
    bool is_deep = coll->size > 1 + radix + radix * radix;
    return (uint32_t) (is_deep && !coll->values[RADIX].is_set ? radix / 2 : radix);
}

static state_t *find_places(rollcall_coll_t *coll)
{
    state_t *state = coll->state;
    state->position = (coll->self + coll->size - coll->root) % coll->size;
    state->wide = wide_place(state->position, coll->size, radix_of(coll));
    state->near_root = near_index(coll, coll->root);
    state->near_position =
        (near_index(coll, coll->self) + coll->size - state->near_root) % coll->size;
    return state;
}

/* A radix that the user has set holds for the release too. */
static bool has_one_way_down(const rollcall_coll_t *coll)
{
    return coll->values[RADIX].is_set || coll->size <= 2;
}

/* Who would send this member the release, or its first piece, as that step. */
static uint32_t sender_of(const rollcall_coll_t *coll, uint32_t step)
{
    const state_t *state = coll->state;
    if (step == WHOLE)
        return wide_member(coll, state->wide.parent);
    return near_member(
        coll, step == BINOMIAL
                  ? binomial_parent(state->near_position)
                  : binary_place(step - FIRST_PIECE, state->near_position, coll->size).parent);
}

static uint32_t last_first_step(const rollcall_coll_t *coll)
{
    return has_one_way_down(coll) ? WHOLE : FIRST_PIECE + 1;
}

static void expect_release(rollcall_coll_t *coll)
{
    for (uint32_t step = WHOLE; step <= last_first_step(coll); step++)
        coll->host->expect(coll, sender_of(coll, step), step);
}

static void cancel_other_ways(rollcall_coll_t *coll, uint32_t taken)
{
    for (uint32_t step = WHOLE; step <= last_first_step(coll); step++)
        if (step != taken && (step < FIRST_PIECE || taken < FIRST_PIECE))
            coll->host->cancel(coll, sender_of(coll, step), step);
}

static void pass_whole(rollcall_coll_t *coll, uint32_t step, const rollcall_blocks_t *result)
{
    const state_t *state = coll->state;
    if (step == WHOLE) {
        for (uint32_t child = state->position + 1; child < state->wide.end;
             child += state->wide.stride)
            coll->host->send(coll, wide_member(coll, child), step, result);
    } else {
        for (uint32_t reach = binomial_reach(state->near_position, coll->size); reach > 0;
             reach /= 2)
            if (state->near_position + reach < coll->size)
                coll->host->send(coll, near_member(coll, state->near_position + reach), step,
                                 result);
    }
    coll->host->finish(coll, result);
}

static void pass_piece(rollcall_coll_t *coll, uint32_t number, const rollcall_blocks_t *piece,
                       uint64_t note)
{
    state_t *state = coll->state;
    binary_place_t place = binary_place(number % 2, state->near_position, coll->size);
    for (uint32_t i = 0; i < 2; i++)
        if (place.children[i])
            coll->host->send_noted(coll, near_member(coll, place.children[i]), FIRST_PIECE + number,
                                   piece, note);
    state->pieces++;
}

static void take_piece(rollcall_coll_t *coll, uint32_t from, uint32_t step,
                       const rollcall_blocks_t *piece)
{
    state_t *state = coll->state;
    pass_piece(coll, step - FIRST_PIECE, piece, coll->note);
    coll->host->collect(coll, piece);
    if (coll->note == MORE_TO_COME)
        coll->host->expect(coll, from, step + 2);
    else if (++state->trees_done == 2)
        coll->host->finish(coll, coll->host->collected(coll));
}

/* What a set takes on the wire. Empty blocks share one header. */
static uint64_t wire_bytes(const rollcall_coll_t *coll, const rollcall_blocks_t *blocks)
{
    uint64_t bytes = coll->host->bytes(blocks), count = coll->host->count(blocks);
    return bytes + BLOCK_HEADER_BYTES * (count < bytes ? count : bytes);
}

/* The root knows the result's size only at the end. Until then it goes by the blocks that it has.
 */
static uint64_t expected_bytes(const rollcall_coll_t *coll)
{
    const state_t *state = coll->state;
    uint64_t known = wire_bytes(coll, state->gathered);
    return state->awaited ? known / coll->host->count(state->gathered) * coll->size : known;
}

/* Each piece costs every member a message, and each level of the trees delays the result by two
 * pieces. The sum is least near the square root. A message is taken to cost as much as PIECES_FROM
 * bytes, and less in deep trees, where the pieces pass while the rollup is still going on. */
static uint64_t piece_bytes(const rollcall_coll_t *coll, uint64_t total)
{
    uint64_t levels = 0, pieces = 2;
    for (uint32_t rest = coll->size - 1; rest > 0; rest /= 2)
        levels++;
    uint64_t message_cost = (uint64_t) coll->values[PIECES_FROM].integer;
    if (levels > SHALLOW_LEVELS)
        message_cost = message_cost * SHALLOW_LEVELS / levels;
    while (pieces < MOST_PIECES && pieces * pieces * message_cost < 2 * levels * total)
        pieces++;
    return total / pieces + 1;
}

static void release_pieces(rollcall_coll_t *coll)
{
    state_t *state = coll->state;
    const rollcall_grpcomm_host_t *host = coll->host;
    uint64_t waiting = wire_bytes(coll, state->unreleased),
             pair_bytes = 2 * piece_bytes(coll, expected_bytes(coll));
    if (state->awaited > 0 && 4 * waiting < 3 * pair_bytes)
        return;
    uint64_t pairs = (waiting + pair_bytes / 2) / pair_bytes;
    uint32_t count = 2 * (uint32_t) (pairs < 1                 ? 1
                                     : pairs > MOST_PIECES / 2 ? MOST_PIECES / 2
                                                               : pairs);
    for (uint32_t i = 0; i < count; i++)
        pass_piece(coll, state->pieces, host->piece(coll, state->unreleased, i, count),
                   state->awaited == 0 && i + 2 >= count ? LAST_OF_ITS_TREE : MORE_TO_COME);
    state->unreleased = NULL;
    if (state->awaited == 0)
        host->finish(coll, state->gathered);
}

static void release(rollcall_coll_t *coll)
{
    const state_t *state = coll->state;
    int64_t bytes = has_one_way_down(coll) ? -1 : (int64_t) expected_bytes(coll);
    if (state->pieces > 0 || bytes >= coll->values[PIECES_FROM].integer)
        release_pieces(coll);
    else if (state->awaited == 0)
        pass_whole(coll, bytes >= coll->values[BINOMIAL_FROM].integer ? BINOMIAL : WHOLE,
                   state->gathered);
}

static void gather(rollcall_coll_t *coll, const rollcall_blocks_t *blocks)
{
    state_t *state = coll->state;
    bool is_all_unreleased = state->unreleased == state->gathered;
    state->gathered = coll->host->join(coll, state->gathered, blocks);
    if (state->position == 0) {
        state->unreleased =
            is_all_unreleased ? state->gathered : coll->host->join(coll, state->unreleased, blocks);
        release(coll);
    } else if (state->awaited == 0) {
        coll->host->send(coll, wide_member(coll, state->wide.parent), ROLLUP, state->gathered);
    }
}

static void start_allgather(rollcall_coll_t *coll, const rollcall_blocks_t *own)
{
    state_t *state = find_places(coll);
    for (uint32_t child = state->position + 1; child < state->wide.end;
         child += state->wide.stride) {
        coll->host->expect(coll, wide_member(coll, child), ROLLUP);
        state->awaited++;
    }
    if (state->position != 0)
        expect_release(coll);
    gather(coll, own);
}

static void start_xcast(rollcall_coll_t *coll, const rollcall_blocks_t *own)
{
    if (find_places(coll)->position == 0)
        gather(coll, own);
    else
        expect_release(coll);
}

static void receive(rollcall_coll_t *coll, uint32_t from, uint32_t step,
                    const rollcall_blocks_t *blocks)
{
    state_t *state = coll->state;
    if (step == ROLLUP) {
        state->awaited--;
        gather(coll, blocks);
        return;
    }
    if (state->pieces == 0)
        cancel_other_ways(coll, step);
    if (step < FIRST_PIECE)
        pass_whole(coll, step, blocks);
    else
        take_piece(coll, from, step, blocks);
}

ROLLCALL_DESCRIPTOR = {
    ROLLCALL_COMPONENT("grpcomm", "direct"),
    .priority = 80,
    .enabled = true,
    .description =
        "Rolls contributions up a tree, and releases the result in a way that suits its size",
    .params =
        {[RADIX] = {"radix", ROLLCALL_INT, "16", 1, 1000000,
                    "How many children each member has in the rollup tree; by default half as many "
                    "if that has over two levels. If it is set, the whole result also goes down "
                    "that tree, whatever its size."},
         [BINOMIAL_FROM] = {"binomial_from", ROLLCALL_INT, "8192", 0, 1 << 30,
                            "The bytes from which a result goes down a binomial tree. Raise "
                            "it where links are fast and opening one is slow."},
         [PIECES_FROM] =
             {"pieces_from", ROLLCALL_INT, "24576", 1, 1 << 30,
              "The bytes from which a result goes down two trees in pieces; their size grows "
              "with its square root. Raise it where bytes are cheap and messages costly."}},
};

ROLLCALL_MODULE(rollcall_grpcomm_module_t) = {
    .state_size = sizeof(state_t),
    .allgather = {start_allgather, receive},
    .xcast = {start_xcast, receive},
};
