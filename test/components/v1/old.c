/* A component as it was written for version 1 of the interface, whose headers are beside it.
 *
 * A subtree is a range of consecutive positions. Its first is its top, and the rest are cut into
 * at most `radix` equal ranges, so what a member has gathered is always one run of blocks.
 * Positions count from the root, which makes an xcast the release alone.
 */
#include <rollcall/grpcomm.h>

enum { RADIX };           /* parameters */
enum { ROLLUP, RELEASE }; /* steps */

typedef struct {
    uint32_t position;
    uint32_t parent;
    uint32_t end;    /* of this member's subtree */
    uint32_t stride; /* between its children */
    uint32_t awaited;
    const rollcall_blocks_t *gathered;
} state_t;

static uint32_t member_at(const rollcall_coll_t *coll, uint32_t position)
{
    return (uint32_t) (((uint64_t) position + coll->root) % coll->size);
}

static state_t *find_place(rollcall_coll_t *coll)
{
    state_t *state = coll->state;
    uint32_t radix = (uint32_t) coll->params[RADIX];
    state->position = (uint32_t) (((uint64_t) coll->self + coll->size - coll->root) % coll->size);
    state->end = coll->size;
    for (uint32_t top = 0;;) {
        state->stride = (state->end - top - 1 + radix - 1) / radix;
        if (top == state->position)
            return state;
        state->parent = top;
        top += 1 + (state->position - top - 1) / state->stride * state->stride;
        if (state->end - top > state->stride)
            state->end = top + state->stride;
    }
}

static void release(rollcall_coll_t *coll, const rollcall_blocks_t *result)
{
    const state_t *state = coll->state;
    for (uint32_t child = state->position + 1; child < state->end; child += state->stride)
        coll->host->send(coll, member_at(coll, child), RELEASE, result);
    coll->host->finish(coll, result);
}

static void roll_up(rollcall_coll_t *coll)
{
    const state_t *state = coll->state;
    if (state->awaited > 0)
        return;
    if (state->position == 0) {
        release(coll, state->gathered);
        return;
    }
    coll->host->send(coll, member_at(coll, state->parent), ROLLUP, state->gathered);
    coll->host->expect(coll, member_at(coll, state->parent), RELEASE);
}

static void start_allgather(rollcall_coll_t *coll, const rollcall_blocks_t *own)
{
    state_t *state = find_place(coll);
    state->gathered = own;
    for (uint32_t child = state->position + 1; child < state->end; child += state->stride) {
        coll->host->expect(coll, member_at(coll, child), ROLLUP);
        state->awaited++;
    }
    roll_up(coll);
}

static void start_xcast(rollcall_coll_t *coll, const rollcall_blocks_t *own)
{
    const state_t *state = find_place(coll);
    if (state->position == 0)
        release(coll, own);
    else
        coll->host->expect(coll, member_at(coll, state->parent), RELEASE);
}

static void receive(rollcall_coll_t *coll, uint32_t from, uint32_t step,
                    const rollcall_blocks_t *blocks)
{
    state_t *state = coll->state;
    if (step == RELEASE) {
        release(coll, blocks);
        return;
    }
    state->gathered = coll->host->join(coll, state->gathered, blocks);
    state->awaited--;
    roll_up(coll);
}

ROLLCALL_DESCRIPTOR = {
    ROLLCALL_COMPONENT("grpcomm", "old"),
    .priority = 80,
    .enabled = false,
    .description = "Rolls contributions up a tree over the members and releases down it",
    .params = {[RADIX] = {"radix", ROLLCALL_INT, "16", 1, 1000000,
                          "How many children each member has in the rollup tree. Lower it when "
                          "large payloads keep one member busy; raise it to save steps."}},
};

ROLLCALL_MODULE(rollcall_grpcomm_module_t) = {
    .state_size = sizeof(state_t),
    .allgather = {start_allgather, receive},
    .xcast = {start_xcast, receive},
};
