/* rcd: recursive doubling. In round k, partners 2^k apart swap all that they have.
 *
 * That needs a power of two of players. With `surplus` members too many, the first 2 * surplus pair
 * off: the odd one hands its block to the even one, sits out, and is given the result. Pairing
 * neighbours keeps what every player has one run of blocks.
 */
#include <rollcall/grpcomm.h>

enum { FOLD, UNFOLD, FIRST_ROUND }; /* steps */

typedef struct {
    uint32_t players;
    uint32_t surplus;
    uint32_t round;
    const rollcall_blocks_t *gathered;
} state_t;

static bool is_paired(const rollcall_coll_t *coll)
{
    const state_t *state = coll->state;
    return coll->self < 2 * state->surplus;
}

static uint32_t partner(const rollcall_coll_t *coll)
{
    const state_t *state = coll->state;
    uint32_t player = is_paired(coll) ? coll->self / 2 : coll->self - state->surplus;
    uint32_t other = player ^ (UINT32_C(1) << state->round);
    return other < state->surplus ? 2 * other : other + state->surplus;
}

static void next_round(rollcall_coll_t *coll)
{
    const state_t *state = coll->state;
    if ((UINT32_C(1) << state->round) < state->players) {
        coll->host->send(coll, partner(coll), FIRST_ROUND + state->round, state->gathered);
        coll->host->expect(coll, partner(coll), FIRST_ROUND + state->round);
        return;
    }
    if (is_paired(coll)) {
        uint32_t idler = coll->self + 1;
        coll->host->send(coll, idler, UNFOLD,
                         coll->host->slice(coll, state->gathered, idler + 1, coll->size - 1));
    }
    coll->host->finish(coll, state->gathered);
}

static void start(rollcall_coll_t *coll, const rollcall_blocks_t *own)
{
    state_t *state = coll->state;
    state->players = 1;
    while (state->players <= coll->size / 2)
        state->players *= 2;
    state->surplus = coll->size - state->players;
    state->gathered = own;
    if (!is_paired(coll)) {
        next_round(coll);
    } else if (coll->self % 2 == 0) {
        coll->host->expect(coll, coll->self + 1, FOLD);
    } else {
        coll->host->send(coll, coll->self - 1, FOLD, own);
        coll->host->expect(coll, coll->self - 1, UNFOLD);
    }
}

static void receive(rollcall_coll_t *coll, uint32_t from, uint32_t step,
                    const rollcall_blocks_t *blocks)
{
    state_t *state = coll->state;
    state->gathered = coll->host->join(coll, state->gathered, blocks);
    if (step == UNFOLD) {
        coll->host->finish(coll, state->gathered);
        return;
    }
    if (step != FOLD)
        state->round++;
    next_round(coll);
}

ROLLCALL_DESCRIPTOR = {
    ROLLCALL_COMPONENT("grpcomm", "rcd"),
    .priority = 20,
    .enabled = false,
    .description = "Recursive doubling, with surplus members folded in",
};

ROLLCALL_MODULE(rollcall_grpcomm_module_t) = {
    .state_size = sizeof(state_t),
    .allgather = {start, receive},
};
