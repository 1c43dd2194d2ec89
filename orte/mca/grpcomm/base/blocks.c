#include "orte/mca/grpcomm/base/blocks.h"

#include "opal/util/bounds.h"

enum { ENTRY_BYTES = 12 };

struct rollcall_blocks {
    uint32_t references;
    uint32_t run_count;
    span_t encoded;
    rope_t *runs[]; /* rising, with a gap between any two */
};

static blocks_t *blocks_create(size_t most_runs)
{
    blocks_t *blocks = xcalloc(1, sizeof *blocks + most_runs * sizeof(rope_t *));
    blocks->references = 1;
    return blocks;
}

static uint32_t run_count(const blocks_t *blocks)
{
    return blocks ? blocks->run_count : 0;
}

/* Takes the reference to `run`, which may be NULL and must lie after the others. */
static void append_run(blocks_t *blocks, rope_t *run)
{
    rope_t *last = blocks->run_count ? blocks->runs[blocks->run_count - 1] : NULL;
    if (run && last && rope_end(last) == run->first) {
        blocks->runs[blocks->run_count - 1] = rope_concat(last, run);
        rope_unref(last);
        rope_unref(run);
    } else if (run) {
        blocks->runs[blocks->run_count++] = run;
    }
}

blocks_t *blocks_single(uint32_t member, span_t payload)
{
    blocks_t *blocks = blocks_create(1);
    append_run(blocks, rope_leaf(member, 1, payload));
    return blocks;
}

blocks_t *blocks_ref(const blocks_t *blocks)
{
    blocks_t *shared = (blocks_t *) blocks;
    if (shared)
        shared->references++;
    return shared;
}

void blocks_unref(blocks_t *blocks)
{
    if (!blocks || --blocks->references > 0)
        return;
    for (uint32_t i = 0; i < blocks->run_count; i++)
        rope_unref(blocks->runs[i]);
    bytes_unref(blocks->encoded.owner);
    free(blocks);
}

bool blocks_join(const blocks_t *a, const blocks_t *b, blocks_t **joined, uint32_t *shared_member)
{
    *joined = blocks_create((size_t) run_count(a) + run_count(b));
    uint32_t i = 0, j = 0, end = 0;
    while (i < run_count(a) || j < run_count(b)) {
        bool from_a =
            j == run_count(b) || (i < run_count(a) && a->runs[i]->first < b->runs[j]->first);
        rope_t *run = from_a ? a->runs[i++] : b->runs[j++];
        if (run->first < end) {
            *shared_member = run->first;
            blocks_unref(*joined);
            *joined = NULL;
            return false;
        }
        end = rope_end(run);
        append_run(*joined, rope_ref(run));
    }
    return true;
}

blocks_t *blocks_slice(const blocks_t *blocks, uint32_t first, uint32_t count, uint32_t size)
{
    first %= size;
    uint32_t end = first + MIN(count, size);
    blocks_t *slice = blocks_create((size_t) run_count(blocks) + 1);
    for (uint32_t i = 0; end > size && i < run_count(blocks); i++)
        append_run(slice, rope_slice(blocks->runs[i], 0, end - size));
    for (uint32_t i = 0; i < run_count(blocks); i++)
        append_run(slice, rope_slice(blocks->runs[i], first, MIN(end, size)));
    return slice;
}

/* The sums over all runs, in the shape of one. */
static rope_t totals(const blocks_t *blocks)
{
    rope_t sum = {0};
    for (uint32_t i = 0; i < run_count(blocks); i++) {
        sum.count += blocks->runs[i]->count;
        sum.leaves += blocks->runs[i]->leaves;
        sum.bytes += blocks->runs[i]->bytes;
        sum.fingerprint += blocks->runs[i]->fingerprint;
    }
    return sum;
}

uint32_t blocks_count(const blocks_t *blocks)
{
    return totals(blocks).count;
}

uint64_t blocks_fingerprint(const blocks_t *blocks)
{
    return totals(blocks).fingerprint;
}

uint32_t blocks_first_gap(const blocks_t *blocks, uint32_t first)
{
    for (uint32_t i = 0; i < run_count(blocks); i++)
        if (blocks->runs[i]->first <= first && first < rope_end(blocks->runs[i]))
            return rope_end(blocks->runs[i]);
    return first;
}

static void blocks_each_leaf(const blocks_t *blocks, leaf_fn *visit, void *context)
{
    for (uint32_t i = 0; i < run_count(blocks); i++)
        rope_each_leaf(blocks->runs[i], visit, context);
}

uint64_t blocks_encoded_size(const blocks_t *blocks)
{
    if (blocks && blocks->encoded.owner)
        return blocks->encoded.size;
    rope_t sum = totals(blocks);
    return sum.leaves ? 4 + (uint64_t) sum.leaves * ENTRY_BYTES + sum.bytes : 0;
}

typedef struct {
    uint8_t *entry;
    uint8_t *payload;
} encoder_t;

static void encode_leaf(void *context, const rope_t *leaf)
{
    encoder_t *encoder = context;
    store_u32(encoder->entry, leaf->first);
    store_u32(encoder->entry + 4, leaf->count);
    store_u32(encoder->entry + 8, (uint32_t) leaf->bytes);
    encoder->entry += ENTRY_BYTES;
    if (leaf->bytes > 0)
        encoder->payload = mempcpy(encoder->payload, leaf->data, leaf->bytes);
}

span_t blocks_encode(const blocks_t *blocks)
{
    if (run_count(blocks) == 0)
        return (span_t){0};
    if (!blocks->encoded.owner) {
        uint32_t leaves = totals(blocks).leaves;
        bytes_t *bytes = bytes_create(blocks_encoded_size(blocks));
        store_u32(bytes->data, leaves);
        uint8_t *table = bytes->data + 4;
        blocks_each_leaf(blocks, encode_leaf,
                         &(encoder_t){table, table + (size_t) leaves * ENTRY_BYTES});
        ((blocks_t *) blocks)->encoded = span_of(bytes);
    }
    return blocks->encoded;
}

span_t blocks_payloads(const blocks_t *blocks)
{
    unpacker_t in = {.rest = blocks_encode(blocks)};
    unpack_span(&in, (size_t) unpack_u32(&in) * ENTRY_BYTES);
    return in.rest;
}

/* Joins neighbouring leaves pairwise, which takes linear time where appending would not. */
static void append_leaves(blocks_t *blocks, rope_t **leaves, size_t count)
{
    while (count > 1) {
        for (size_t i = 0; i < count; i += 2) {
            rope_t *left = leaves[i], *right = i + 1 < count ? leaves[i + 1] : NULL;
            leaves[i / 2] = rope_concat(left, right);
            rope_unref(left);
            rope_unref(right);
        }
        count = (count + 1) / 2;
    }
    if (count == 1)
        append_run(blocks, leaves[0]);
}

static bool decode_leaves(blocks_t *blocks, unpacker_t *table, unpacker_t *payloads,
                          uint32_t entries)
{
    rope_t **pending = NEW_ARRAY(rope_t *, entries);
    size_t pending_count = 0;
    for (uint32_t i = 0, end = 0; i < entries; i++) {
        uint32_t first = unpack_below(table, MAX_HOSTS + 1);
        uint32_t count = unpack_below(table, MAX_HOSTS + 2);
        span_t payload = unpack_span(payloads, unpack_u32(table));
        table->failed |= first < end || count == 0 || (count > 1 && payload.size > 0);
        if (table->failed || payloads->failed)
            break;
        if (first > end) {
            append_leaves(blocks, pending, pending_count);
            pending_count = 0;
        }
        pending[pending_count++] = rope_leaf(first, count, payload);
        end = first + count;
    }
    append_leaves(blocks, pending, pending_count);
    free(pending);
    return !table->failed && !payloads->failed && payloads->rest.size == 0;
}

bool blocks_decode(span_t encoded, blocks_t **blocks)
{
    *blocks = NULL;
    if (encoded.size == 0)
        return true;
    unpacker_t in = {.rest = encoded};
    uint32_t entries = unpack_count(&in, ENTRY_BYTES);
    unpacker_t table = {.rest = unpack_span(&in, (size_t) entries * ENTRY_BYTES)};
    blocks_t *decoded = blocks_create(entries);
    if (!decode_leaves(decoded, &table, &in, entries)) {
        blocks_unref(decoded);
        return false;
    }
    decoded->encoded = encoded;
    bytes_ref(encoded.owner);
    *blocks = decoded;
    return true;
}
