/* Sets of blocks, against a bit mask as their model. */
#include "orte/mca/grpcomm/base/blocks.h"
#include "orte/mca/grpcomm/base/compression.h"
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
        ck_assert(blocks_join((const blocks_t *[]){sets[a], other}, 2, &joined, &shared) ==
                  !(models[a] & model));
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

static blocks_t *join_and_drop(blocks_t **sets, size_t count)
{
    blocks_t *joined;
    ck_assert(blocks_join((const blocks_t **) sets, count, &joined, &(uint32_t){0}));
    for (size_t i = 0; i < count; i++)
        blocks_unref(sets[i]);
    return joined;
}

START_TEST(pieces_are_equal_and_join_again_after_travelling)
{
    uint64_t random = (uint64_t) _i, members = (uint64_t) random_below(&random, UINT32_MAX) << 29 |
                                               random_below(&random, UINT32_MAX);
    members &= window(0, SIZE);
    blocks_t *singles[SIZE], *pieces[100];
    for (uint32_t member = 0; member < SIZE; member++)
        singles[member] = members >> member & 1 ? blocks_single(member, payload_of(member)) : NULL;
    blocks_t *whole = join_and_drop(singles, SIZE);
    uint32_t count = 1 + random_below(&random, COUNT_OF(pieces));
    for (uint32_t i = 0; i < count; i++) {
        blocks_t *piece = blocks_piece(whole, i, count);
        ck_assert_uint_le(blocks_bytes(piece) - blocks_bytes(whole) / count, 1);
        ck_assert(blocks_decode(blocks_encode(piece), &pieces[count - 1 - i]));
        blocks_unref(piece);
    }
    blocks_t *joined = join_and_drop(pieces, count);
    assert_matches(joined, members);
    blocks_unref(joined);
    blocks_unref(whole);
}
END_TEST

START_TEST(only_what_shrinks_is_compressed_and_all_comes_back)
{
    uint8_t bytes[3000];
    uint64_t random = 1;
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t) (i < 2000 ? i % 50 : random_below(&random, 256));
    span_t repeats = {.data = bytes, .size = 2000}, noise = {.data = bytes + 2000, .size = 1000},
           all;
    bytes_t *compressed = compress_contribution(repeats);
    ck_assert(compressed->size < 100 && !compress_contribution(noise));
    bytes_t *lookalike = compress_contribution(span_of(compressed));
    blocks_t *set = join_and_drop(
        (blocks_t *[]){blocks_single(0, span_of(compressed)), blocks_single(1, noise),
                       blocks_single(2, (span_t){0}), blocks_single(3, span_of(lookalike))},
        4);
    ck_assert(expand_contributions(set, &all) && all.size == sizeof bytes + compressed->size &&
              all.size == expanded_size(set));
    ck_assert_mem_eq(all.data, bytes, sizeof bytes);
    ck_assert_mem_eq(all.data + sizeof bytes, compressed->data, compressed->size);
    bytes_unref(all.owner);
    compressed->data[8]++; /* its size */
    ck_assert(!expand_contributions(set, &all));
    blocks_unref(set);
    bytes_unref(compressed);
    bytes_unref(lookalike);
}
END_TEST

void add_blocks_tests(TCase *tests)
{
    tcase_add_loop_test(tests, pieces_are_equal_and_join_again_after_travelling, 0, 40);
    tcase_add_test(tests, only_what_shrinks_is_compressed_and_all_comes_back);
    tcase_add_loop_test(tests, joins_and_slices_match_the_model, 0, 5);
    tcase_add_test(tests, appending_keeps_the_rope_shallow_and_copies_nothing);
}
