/* @NAME@: a pipelined allgather.
 *
 * Everyone sends its block to member 0. That cuts the result into pieces, and sends them along the
 * chain 0, 1, 2 and so on. A member passes each piece on while the next is coming, so all links are
 * busy at once.
 */
#include <rollcall/grpcomm.h>

enum { PIECE_BYTES, MOST_MEMBERS }; /* parameters */
enum { GATHER, FIRST_PIECE };       /* steps */
enum { MOST_PIECES = 100 };

typedef struct {
    uint32_t gathered; /* blocks, at member 0 */
} state_t;

/* A chain is too slow for many members, so those are left to the next component. */
static bool accepts(const rollcall_offer_t *offer)
{
    return offer->size <= offer->values[MOST_MEMBERS].integer;
}

/* Only member 0 knows the total, so it tells the others the number of pieces in a note. */
static void release(rollcall_coll_t *coll)
{
    const rollcall_blocks_t *result = coll->host->collected(coll);
    uint64_t wanted = coll->host->bytes(result) / (uint64_t) coll->values[PIECE_BYTES].integer + 1;
    uint32_t count = wanted < MOST_PIECES ? (uint32_t) wanted : MOST_PIECES;
    for (uint32_t i = 0; i < count && coll->size > 1; i++)
        coll->host->send_noted(coll, 1, FIRST_PIECE + i, coll->host->piece(coll, result, i, count),
                               count);
    coll->host->finish(coll, result);
}

static void gather(rollcall_coll_t *coll, const rollcall_blocks_t *block)
{
    state_t *state = coll->state;
    coll->host->collect(coll, block);
    if (++state->gathered == coll->size)
        release(coll);
}

static void start(rollcall_coll_t *coll, const rollcall_blocks_t *own)
{
    if (coll->self == 0) {
        for (uint32_t member = 1; member < coll->size; member++)
            coll->host->expect(coll, member, GATHER);
        gather(coll, own);
    } else {
        coll->host->send(coll, 0, GATHER, own);
        coll->host->expect(coll, coll->self - 1, FIRST_PIECE);
    }
}

static void receive(rollcall_coll_t *coll, uint32_t from, uint32_t step,
                    const rollcall_blocks_t *blocks)
{
    if (step == GATHER) {
        gather(coll, blocks);
        return;
    }
    if (coll->self + 1 < coll->size)
        coll->host->send_noted(coll, coll->self + 1, step, blocks, coll->note);
    coll->host->collect(coll, blocks);
    if (step - FIRST_PIECE + 1 < coll->note)
        coll->host->expect(coll, from, step + 1);
    else
        coll->host->finish(coll, coll->host->collected(coll));
}

ROLLCALL_DESCRIPTOR = {
    ROLLCALL_COMPONENT("grpcomm", "@NAME@"),
    .priority = 10,
    .enabled = false, /* so it is used only when named: --mca grpcomm @NAME@ */
    .description = "Gathers at one member, and releases along a chain in pieces",
    .params = {[PIECE_BYTES] = {"piece_bytes", ROLLCALL_INT, "32768", 1, 1 << 30,
                                "How large a piece is."},
               [MOST_MEMBERS] = {"most_members", ROLLCALL_INT, "64", 1, 1000000,
                                 "Larger collectives are declined."}},
};

ROLLCALL_MODULE(rollcall_grpcomm_module_t) = {
    .state_size = sizeof(state_t),
    .allgather = {start, receive},
    .accepts = accepts,
};
