/* @NAME@: a ring allgather.
 *
 * In each of size - 1 steps, a member passes one block to its right and gets one from its left:
 * first its own, and then the one that it has just received.
 *
 * The rules are in <rollcall/grpcomm.h>. In short: keep all state in coll->state, act only through
 * coll->host, and leave early, repeated and late messages to the base.
 */
#include <rollcall/grpcomm.h>

/* One member's part of one collective. It starts zeroed. */
typedef struct {
    const rollcall_blocks_t *gathered;
} state_t;

static void pass_on(rollcall_coll_t *coll, uint32_t step, const rollcall_blocks_t *newest)
{
    state_t *state = coll->state;
    uint32_t right = (coll->self + 1) % coll->size;
    uint32_t left = (coll->self + coll->size - 1) % coll->size;

    /* Joining copies nothing, and no set ever needs freeing. */
    state->gathered = coll->host->join(coll, state->gathered, newest);
    if (step == coll->size - 1) {
        coll->host->finish(coll, state->gathered);
        return;
    }
    coll->host->send(coll, right, step, newest);
    coll->host->expect(coll, left, step);
}

/* The collective has begun on this member. `own` is its contribution. */
static void start(rollcall_coll_t *coll, const rollcall_blocks_t *own)
{
    pass_on(coll, 0, own);
}

/* A message that was expected has come. */
static void receive(rollcall_coll_t *coll, uint32_t from, uint32_t step,
                    const rollcall_blocks_t *blocks)
{
    (void) from;
    pass_on(coll, step + 1, blocks);
}

ROLLCALL_DESCRIPTOR = {
    ROLLCALL_COMPONENT("grpcomm", "@NAME@"),
    .priority = 10,
    .enabled = false, /* so it is used only when named: --mca grpcomm @NAME@ */
    .description = "Passes blocks round a ring",
};

/* A barrier is an allgather of empty blocks, and xcast is left to `direct`. */
ROLLCALL_MODULE(rollcall_grpcomm_module_t) = {
    .state_size = sizeof(state_t),
    .allgather = {start, receive},
};
