/* Deliberately wrong allgathers, which `rollcall check` must catch. Compile with -O1 -DFAULT=NAME.
 */
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include <rollcall/grpcomm.h>

enum {
    NO_FAULT,
    DROPS_A_BLOCK,
    SENDS_TWICE,
    BLOCK_TWICE,
    POWERS_OF_TWO,
    NEVER_FINISHES,
    CRASHES,
    SPINS,
    KEEPS_A_GLOBAL,
    FAILS_AT_ONE_VALUE,
    FREES_ONLY_AT_THE_END,
    OVERRUNS_STATE,
    UNDERRUNS_STATE,
    USES_AFTER_FREE,
    FREES_TWICE,
    FREES_STATE,
    LEAKS,
    FAILS_AT_192,
    FAILS_ABOVE_65536,
    STILL_EXPECTS,
    SLEEPS,
    READS_A_CLOCK,
    RECURSES,
    ALLOCATES_RIGHTLY
};

#ifndef STORAGE
#define STORAGE /* or _Thread_local */
#endif

#ifndef FAULT
#define FAULT NO_FAULT
#endif

typedef struct {
    uint32_t distance;
    const rollcall_blocks_t *gathered;
    void *scratch;
} state_t;

static void *(*volatile const get_memory)(size_t) = malloc;
static void (*volatile const give_memory)(void *) = free;

static unsigned recurse(unsigned depth)
{
    volatile unsigned kept = depth;
    return depth ? recurse(depth + 1) + kept : 0;
}

static void misuse_memory(rollcall_coll_t *coll)
{
    volatile char *memory = get_memory(100);
    if (FAULT == OVERRUNS_STATE || FAULT == UNDERRUNS_STATE)
        ((volatile char *) coll->state)[FAULT == OVERRUNS_STATE ? (int) sizeof(state_t) : -1] = 1;
    if (FAULT != LEAKS)
        give_memory((void *) memory);
    if (FAULT == FREES_TWICE || FAULT == FREES_STATE)
        give_memory(FAULT == FREES_TWICE ? (void *) memory : coll->state);
    if (FAULT == USES_AFTER_FREE)
        (void) memory[0];
}

/* These leave the result right. */
static void misbehave(rollcall_coll_t *coll)
{
    if (FAULT == KEEPS_A_GLOBAL) {
        static STORAGE volatile unsigned calls;
        calls++;
    } else if (FAULT == SLEEPS) {
        usleep(1);
    } else if (FAULT == READS_A_CLOCK) {
        (void) time(NULL);
    } else if (FAULT == STILL_EXPECTS) {
        coll->host->expect(coll, (coll->self + 1) % coll->size, 1000);
    } else if (FAULT == RECURSES) {
        recurse(1);
    } else if (FAULT >= OVERRUNS_STATE) {
        misuse_memory(coll);
    }
}

/* Bruck's exchange, but for the fault. */
static void advance(rollcall_coll_t *coll, const rollcall_blocks_t *news)
{
    state_t *state = coll->state;
    if (coll->size == 9 && state->distance == 0)
        misbehave(coll);
    if (FAULT == FREES_ONLY_AT_THE_END && coll->size == 9 && state->distance == 0)
        state->scratch = get_memory(100);
    if ((FAULT == FAILS_AT_192 && coll->size == 192) ||
        (FAULT == FAILS_ABOVE_65536 && coll->size > UINT16_MAX + 1) ||
        (FAULT == FAILS_AT_ONE_VALUE && coll->params[0] == 11))
        news = NULL;
    state->distance += state->distance == 0;
    uint32_t size = coll->size, distance = state->distance, last = size - distance;
    state->gathered = coll->host->join(coll, state->gathered, news);
    if (size == 5 && FAULT == CRASHES)
        raise(SIGSEGV);
    for (volatile bool spinning = size == 5 && FAULT == SPINS; spinning;)
        continue;
    if (distance >= size) {
        give_memory(state->scratch);
        if (FAULT != NEVER_FINISHES || size < 4)
            coll->host->finish(coll, state->gathered);
        return;
    }
    uint32_t count = FAULT == BLOCK_TWICE || last > distance ? distance : last;
    uint32_t to = (coll->self + size - distance) % size, from = (coll->self + distance) % size;
    const rollcall_blocks_t *outgoing =
        coll->host->slice(coll, state->gathered, coll->self,
                          count - (FAULT == DROPS_A_BLOCK && size == 6 && distance == 4));
    if (FAULT != POWERS_OF_TWO || 2 * distance <= size)
        coll->host->send(coll, to, distance, outgoing);
    if (FAULT == SENDS_TWICE && size == 7)
        coll->host->send(coll, to, distance, outgoing);
    coll->host->expect(coll, from, distance);
    state->distance *= 2;
}

static void receive(rollcall_coll_t *coll, uint32_t from, uint32_t step,
                    const rollcall_blocks_t *blocks)
{
    advance(coll, blocks);
}

ROLLCALL_DESCRIPTOR = {
    ROLLCALL_COMPONENT("grpcomm", "wrong"),
    .params = {{"knob", ROLLCALL_INT, "2", 1, 20, "Has no effect, but for a fault."}}};

ROLLCALL_MODULE(rollcall_grpcomm_module_t) = {.state_size = sizeof(state_t),
                                              .allgather = {advance, receive}};
