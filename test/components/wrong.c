/* Deliberately wrong allgathers, which `rollcall check` must catch. Compile with -DFAULT=NAME. */
#include <signal.h>

#include <rollcall/grpcomm.h>

enum {
    NO_FAULT,
    DROPS_A_BLOCK,
    SENDS_TWICE,
    BLOCK_TWICE,
    POWERS_OF_TWO,
    NEVER_FINISHES,
    CRASHES,
    SPINS
};

#ifndef FAULT
#define FAULT NO_FAULT
#endif

static const int fault = FAULT;

typedef struct {
    uint32_t distance;
    const rollcall_blocks_t *gathered;
} state_t;

/* Bruck's exchange, but for the fault. */
static void advance(rollcall_coll_t *coll, const rollcall_blocks_t *news)
{
    state_t *state = coll->state;
    state->distance += state->distance == 0;
    uint32_t size = coll->size, distance = state->distance, last = size - distance;
    state->gathered = coll->host->join(coll, state->gathered, news);
    if (size == 5 && fault == CRASHES)
        raise(SIGSEGV);
    for (volatile bool spinning = size == 5 && fault == SPINS; spinning;)
        continue;
    if (distance >= size) {
        if (fault != NEVER_FINISHES || size < 4)
            coll->host->finish(coll, state->gathered);
        return;
    }
    uint32_t count = fault == BLOCK_TWICE || last > distance ? distance : last;
    uint32_t to = (coll->self + size - distance) % size, from = (coll->self + distance) % size;
    const rollcall_blocks_t *outgoing =
        coll->host->slice(coll, state->gathered, coll->self,
                          count - (fault == DROPS_A_BLOCK && size == 6 && distance == 4));
    if (fault != POWERS_OF_TWO || 2 * distance <= size)
        coll->host->send(coll, to, distance, outgoing);
    if (fault == SENDS_TWICE && size == 7)
        coll->host->send(coll, to, distance, outgoing);
    coll->host->expect(coll, from, distance);
    state->distance *= 2;
}

static void receive(rollcall_coll_t *coll, uint32_t from, uint32_t step,
                    const rollcall_blocks_t *blocks)
{
    advance(coll, blocks);
}

ROLLCALL_DESCRIPTOR = {ROLLCALL_COMPONENT("grpcomm", "wrong")};

ROLLCALL_MODULE(rollcall_grpcomm_module_t) = {.state_size = sizeof(state_t),
                                              .allgather = {advance, receive}};
