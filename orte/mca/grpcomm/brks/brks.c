/* brks: Bruck's allgather, in ceil(log2(size)) rounds for any size.
 *
 * Before each round a member has the blocks of `distance` members, starting with its own. It sends
 * them to the member that far behind, and gets the next ones from the member that far ahead. The
 * last round sends only as many as are still missing, so no block arrives twice.
 */
#include <rollcall/grpcomm.h>

typedef struct {
    uint32_t round;
    const rollcall_blocks_t *gathered;
} state_t;

static void next_round(rollcall_coll_t *coll)
{
    const state_t *state = coll->state;
    uint64_t size = coll->size, distance = UINT64_C(1) << state->round;
    if (distance >= size) {
        coll->host->finish(coll, state->gathered);
        return;
    }
    const rollcall_blocks_t *outgoing = state->gathered;
    if (size - distance < distance)
        outgoing = coll->host->slice(coll, outgoing, coll->self, (uint32_t) (size - distance));
    coll->host->send(coll, (uint32_t) ((coll->self + size - distance) % size), state->round,
                     outgoing);
    coll->host->expect(coll, (uint32_t) ((coll->self + distance) % size), state->round);
}

static void start(rollcall_coll_t *coll, const rollcall_blocks_t *own)
{
    state_t *state = coll->state;
    state->gathered = own;
    next_round(coll);
}

static void receive(rollcall_coll_t *coll, uint32_t from, uint32_t step,
                    const rollcall_blocks_t *blocks)
{
    state_t *state = coll->state;
    state->gathered = coll->host->join(coll, state->gathered, blocks);
    state->round++;
    next_round(coll);
}

ROLLCALL_DESCRIPTOR = {
    ROLLCALL_COMPONENT("grpcomm", "brks"),
    .priority = 10,
    .enabled = false,
    .description = "Bruck's exchange, with a sliced last round",
};

ROLLCALL_MODULE(rollcall_grpcomm_module_t) = {
    .state_size = sizeof(state_t),
    .allgather = {start, receive},
};
