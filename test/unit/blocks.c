/* Sets of blocks, against a bit mask as their model. */
#include "orte/mca/grpcomm/base/blocks.h"
#include "orte/sim/random.h"
#include "test/unit/suites.h"

enum { SIZE = 61, POOL = 16 };

static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-";

static span_t payload_of(uint32_t member)
{
    return (span_t){.data = (const uint8_t *) letters + member,
                    .size = member % 7 < 3 ? 0 : member % 3 + 1};
}

static void assert_matches(const blocks_t *blocks, uint64_t members)
{
    blocks_t *decoded;
    ck_assert(blocks_decode(blocks_encode(blocks), &decoded));
    ck_assert_int_eq(blocks_count(decoded), __builtin_popcountll(members));
    ck_assert_int_eq(blocks_first_gap(decoded, 0), __builtin_ctzll(~members));
    unpacker_t payloads = {.rest = blocks_payloads(decoded)};
    for (uint32_t member = 0; member < SIZE; member++) {
        span_t wanted = payload_of(member);
        if (members >> member & 1 && wanted.size > 0)
            ck_assert_mem_eq(unpack_span(&payloads, wanted.size).data, wanted.data, wanted.size);
    }
    ck_assert_uint_eq(payloads.rest.size, 0);
    blocks_unref(decoded);
}

static uint64_t window(uint32_t first, uint32_t count)
{
    uint64_t mask = 0;
    for (uint32_t i = 0; i < count; i++)
        mask |= UINT64_C(1) << (first + i) % SIZE;
    return mask;
}

START_TEST(joins_and_slices_match_the_model)
{
    uint64_t random = (uint64_t) _i, models[POOL] = {0};
    blocks_t *sets[POOL] = {0};
    for (int step = 0; step < 3000; step++) {
        uint32_t a = random_below(&random, POOL), b = random_below(&random, POOL),
                 member = random_below(&random, SIZE), kind = random_below(&random, 8), shared;
        uint32_t count = random_below(&random, SIZE + 1);
        blocks_t *other = kind < 5 ? blocks_single(member, payload_of(member))
                                   : blocks_slice(sets[b], member, count, SIZE),
                 *joined;
        uint64_t model = kind < 5 ? window(member, 1) : models[b] & window(member, count);
        assert_matches(other, model);
        ck_assert(blocks_join(sets[a], other, &joined, &shared) == !(models[a] & model));
        ck_assert(joined || (models[a] & model) >> shared & 1);
        if (joined || kind == 7) {
            blocks_unref(sets[a]);
            sets[a] = joined ? joined : blocks_ref(other);
            models[a] = joined ? models[a] | model : model;
            assert_matches(sets[a], models[a]);
        }
        blocks_unref(other);
    }
    for (size_t i = 0; i < POOL; i++)
        blocks_unref(sets[i]);
}
END_TEST

START_TEST(appending_keeps_the_rope_shallow_and_copies_nothing)
{
    rope_t *rope = NULL;
    for (uint32_t member = 0; member < 100000; member++) {
        rope_t *leaf = rope_leaf(member, 1, payload_of(3)), *longer = rope_concat(rope, leaf);
        rope_unref(leaf);
        rope_unref(rope);
        rope = longer;
    }
    ck_assert_uint_le(rope->height, 24);
    rope_t *one = rope_slice(rope, 777, 778);
    ck_assert_ptr_eq(one->data, payload_of(3).data);
    rope_unref(one);
    rope_unref(rope);
}
END_TEST

void add_blocks_tests(TCase *tests)
{
    tcase_add_loop_test(tests, joins_and_slices_match_the_model, 0, 5);
    tcase_add_test(tests, appending_keeps_the_rope_shallow_and_copies_nothing);
}
