#include "orte/features/bench/echo.h"

typedef struct {
    const rollcall_blocks_t *block;
    uint32_t received;
} state_t;

static uint32_t burst_of(const rollcall_coll_t *coll)
{
    return (uint32_t) coll->params[0];
}

static void start(rollcall_coll_t *coll, const rollcall_blocks_t *own)
{
    ((state_t *) coll->state)->block = own;
    for (uint32_t step = 0; step < burst_of(coll); step++) {
        if (coll->self == coll->root)
            coll->host->send(coll, !coll->self, step, step == 0 ? own : NULL);
        else
            coll->host->expect(coll, coll->root, step);
    }
    if (coll->self == coll->root)
        coll->host->expect(coll, !coll->self, 0);
}

static void receive(rollcall_coll_t *coll, uint32_t from, uint32_t step,
                    const rollcall_blocks_t *blocks)
{
    state_t *state = coll->state;
    state->block = coll->host->join(coll, state->block, blocks);
    if (coll->self != coll->root && ++state->received < burst_of(coll))
        return;
    if (coll->self != coll->root)
        coll->host->send(coll, coll->root, 0, NULL);
    coll->host->finish(coll, state->block);
}

grpcomm_choice_t echo_choice(uint32_t burst)
{
    static const rollcall_grpcomm_algorithm_t steps = {start, receive};
    return (grpcomm_choice_t){.xcast = {.name = "echo",
                                        .steps = &steps,
                                        .state_size = sizeof(state_t),
                                        .params = {MAX(burst, 1)},
                                        .allocate = xcalloc,
                                        .release = free}};
}
