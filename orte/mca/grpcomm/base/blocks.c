/* A set is an array of parts, sorted by member and offset, that never overlap. blocks_join and
 * blocks_decode check each neighbouring pair with may_follow, and `append` merges runs that touch,
 * so consecutive whole blocks form one rope. A set's contents never change once it is built, so
 * sets can share ropes and cache their encoding. Payloads are copied only to encode a set, or to
 * reassemble a block from fragments that are not adjacent in memory. */
#include "orte/mca/grpcomm/base/blocks.h"

#include "opal/util/bounds.h"

enum { ENTRY_BYTES = 12 };

/* A run of whole blocks; or a fragment of one block, as a single leaf. */
typedef struct {
    rope_t *rope;
    uint32_t offset;
    uint32_t whole; /* the size of the fragment's block, or 0 for a run */
} part_t;

struct rollcall_blocks {
    uint32_t references;
    uint32_t count;
    span_t encoded;
    part_t parts[]; /* rising, with a gap between any two runs */
};

static blocks_t *blocks_create(size_t most_parts)
{
    blocks_t *blocks = xcalloc(1, sizeof *blocks + most_parts * sizeof(part_t));
    blocks->references = 1;
    return blocks;
}

static uint32_t part_count(const blocks_t *blocks)
{
    return blocks ? blocks->count : 0;
}

/* Takes the reference to the part's rope, which may be NULL and must follow the set's last part. */
static void append(blocks_t *blocks, part_t part)
{
    part_t *last = blocks->count ? &blocks->parts[blocks->count - 1] : NULL;
    if (part.rope && last && !part.whole && !last->whole &&
        rope_end(last->rope) == part.rope->first) {
        rope_t *joined = rope_concat(last->rope, part.rope);
        rope_unref(last->rope);
        rope_unref(part.rope);
        last->rope = joined;
    } else if (part.rope) {
        blocks->parts[blocks->count++] = part;
    }
}

static void append_run(blocks_t *blocks, rope_t *run)
{
    append(blocks, (part_t){.rope = run});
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
    for (uint32_t i = 0; i < blocks->count; i++)
        rope_unref(blocks->parts[i].rope);
    bytes_unref(blocks->encoded.owner);
    free(blocks);
}

/* Joining */

static int by_place(const void *a, const void *b)
{
    const part_t *left = a, *right = b;
    if (left->rope->first != right->rope->first)
        return left->rope->first < right->rope->first ? -1 : 1;
    return (left->offset > right->offset) - (left->offset < right->offset);
}

static bool may_follow(const part_t *earlier, const part_t *later)
{
    return later->rope->first >= rope_end(earlier->rope) ||
           (later->rope->first == earlier->rope->first && later->whole &&
            later->whole == earlier->whole &&
            later->offset >= earlier->offset + earlier->rope->bytes);
}

/* How many fragments at the start of `parts` make up one whole block; 0 if some are missing. */
static size_t count_to_whole(const part_t *parts, size_t count)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < count && parts[i].whole && parts[i].rope->first == parts->rope->first;
         i++)
        if ((bytes += parts[i].rope->bytes) == parts->whole)
            return i + 1;
    return 0;
}

/* Fragments that have not been through a network are still side by side. */
static rope_t *reassemble(const part_t *fragments, size_t count)
{
    const rope_t *first = fragments->rope;
    bool are_adjacent = true;
    for (size_t i = 0; i < count; i++)
        are_adjacent &= fragments[i].rope->owner == first->owner &&
                        fragments[i].rope->data == first->data + fragments[i].offset;
    if (are_adjacent)
        return rope_leaf(
            first->first, 1,
            (span_t){.owner = first->owner, .data = first->data, .size = fragments->whole});
    bytes_t *block = bytes_create(fragments->whole);
    for (size_t i = 0; i < count; i++)
        memcpy(block->data + fragments[i].offset, fragments[i].rope->data,
               fragments[i].rope->bytes);
    rope_t *leaf = rope_leaf(first->first, 1, span_of(block));
    bytes_unref(block);
    return leaf;
}

static void append_sorted(blocks_t *blocks, const part_t *parts, size_t count)
{
    for (size_t i = 0; i < count;) {
        size_t fragments = parts[i].offset == 0 ? count_to_whole(&parts[i], count - i) : 0;
        if (fragments > 0)
            append_run(blocks, reassemble(&parts[i], fragments));
        else
            append(blocks, (part_t){.rope = rope_ref(parts[i].rope),
                                    .offset = parts[i].offset,
                                    .whole = parts[i].whole});
        i += MAX(fragments, 1);
    }
}

bool blocks_join(const blocks_t *const *sets, size_t set_count, blocks_t **joined,
                 uint32_t *shared_member)
{
    size_t count = 0;
    for (size_t i = 0; i < set_count; i++)
        count += part_count(sets[i]);
    part_t *parts = NEW_ARRAY(part_t, count), *end = parts;
    for (size_t i = 0; i < set_count; i++)
        end = sets[i] ? mempcpy(end, sets[i]->parts, sets[i]->count * sizeof *parts) : end;
    qsort(parts, count, sizeof *parts, by_place);
    size_t sound = 1;
    while (sound < count && may_follow(&parts[sound - 1], &parts[sound]))
        sound++;
    *joined = sound < count ? NULL : blocks_create(count);
    if (*joined)
        append_sorted(*joined, parts, count);
    else
        *shared_member = parts[sound].rope->first;
    free(parts);
    return *joined != NULL;
}

/* Cutting */

static void append_members(blocks_t *slice, const blocks_t *blocks, uint32_t first, uint32_t end)
{
    for (uint32_t i = 0; i < part_count(blocks); i++)
        append(slice, (part_t){.rope = rope_slice(blocks->parts[i].rope, first, end),
                               .offset = blocks->parts[i].offset,
                               .whole = blocks->parts[i].whole});
}

blocks_t *blocks_slice(const blocks_t *blocks, uint32_t first, uint32_t count, uint32_t size)
{
    first %= size;
    uint32_t end = first + MIN(count, size);
    blocks_t *slice = blocks_create((size_t) part_count(blocks) + 1);
    if (end > size)
        append_members(slice, blocks, 0, end - size);
    append_members(slice, blocks, first, MIN(end, size));
    return slice;
}

/* Appends the bytes from `from` to `to` of one of the part's leaves, counted from the leaf's
 * start. */
static void append_fragment(blocks_t *piece, const part_t *part, const rope_t *leaf, uint64_t from,
                            uint64_t to)
{
    span_t bytes = {.owner = leaf->owner, .data = leaf->data + from, .size = to - from};
    append(piece, (part_t){.rope = rope_leaf(leaf->first, 1, bytes),
                           .offset = part->offset + (uint32_t) from,
                           .whole = part->whole                ? part->whole
                                    : bytes.size < leaf->bytes ? (uint32_t) leaf->bytes
                                                               : 0});
}

/* Empty blocks go with the byte that comes before them, or with the first of the part. */
static void append_bytes(blocks_t *piece, const part_t *part, uint64_t from, uint64_t to)
{
    rope_t *rope = part->rope;
    uint64_t first_start, last_start;
    const rope_t *first = rope_leaf_at(rope, from, &first_start),
                 *last = rope_leaf_at(rope, to - 1, &last_start);
    if (from == 0)
        append_run(piece, rope_slice(rope, 0, first->first));
    append_fragment(piece, part, first, from - first_start, MIN(to - first_start, first->bytes));
    if (last != first) {
        append_run(piece, rope_slice(rope, first->first + 1, last->first));
        append_fragment(piece, part, last, 0, to - last_start);
    }
    uint32_t next = to < rope->bytes ? rope_leaf_at(rope, to, &last_start)->first : UINT32_MAX;
    append_run(piece, rope_slice(rope, last->first + 1, next));
}

blocks_t *blocks_piece(const blocks_t *blocks, uint32_t index, uint32_t count)
{
    uint64_t total = blocks_bytes(blocks), start = 0;
    uint64_t from = total / count * index + total % count * index / count;
    uint64_t to = total / count * (index + 1) + total % count * (index + 1) / count;
    blocks_t *piece = blocks_create((size_t) part_count(blocks) + 4);
    for (uint32_t i = 0; i < part_count(blocks); i++) {
        const part_t *part = &blocks->parts[i];
        uint64_t end = start + part->rope->bytes;
        if (start == end && start >= from && (start < to || index == count - 1))
            append_run(piece, rope_ref(part->rope));
        else if (MAX(start, from) < MIN(end, to))
            append_bytes(piece, part, MAX(start, from) - start, MIN(end, to) - start);
        start = end;
    }
    return piece;
}

/* The sums over all parts, returned as a rope_t. A fragment is no block, and takes two entries. */
static rope_t totals(const blocks_t *blocks)
{
    rope_t sum = {0};
    for (uint32_t i = 0; i < part_count(blocks); i++) {
        const part_t *part = &blocks->parts[i];
        sum.count += part->whole ? 0 : part->rope->count;
        sum.leaves += part->whole ? 2 : part->rope->leaves;
        sum.bytes += part->rope->bytes;
        sum.fingerprint += part->rope->fingerprint;
    }
    return sum;
}

uint32_t blocks_count(const blocks_t *blocks)
{
    return totals(blocks).count;
}

uint64_t blocks_bytes(const blocks_t *blocks)
{
    return totals(blocks).bytes;
}

uint64_t blocks_fingerprint(const blocks_t *blocks)
{
    return totals(blocks).fingerprint;
}

uint32_t blocks_first_gap(const blocks_t *blocks, uint32_t first)
{
    for (uint32_t i = 0; i < part_count(blocks); i++) {
        const rope_t *rope = blocks->parts[i].rope;
        if (!blocks->parts[i].whole && rope->first <= first && first < rope_end(rope))
            return rope_end(rope);
    }
    return first;
}

void blocks_each_leaf(const blocks_t *blocks, leaf_fn *visit, void *context)
{
    for (uint32_t i = 0; i < part_count(blocks); i++)
        rope_each_leaf(blocks->parts[i].rope, visit, context);
}

/* On the wire */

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

static void encode_entry(encoder_t *encoder, uint32_t first, uint32_t second, uint32_t third)
{
    store_u32(encoder->entry, first);
    store_u32(encoder->entry + 4, second);
    store_u32(encoder->entry + 8, third);
    encoder->entry += ENTRY_BYTES;
}

static void encode_leaf(void *context, const rope_t *leaf)
{
    encoder_t *encoder = context;
    encode_entry(encoder, leaf->first, leaf->count, (uint32_t) leaf->bytes);
    if (leaf->bytes > 0)
        encoder->payload = mempcpy(encoder->payload, leaf->data, leaf->bytes);
}

span_t blocks_encode(const blocks_t *blocks)
{
    if (part_count(blocks) == 0)
        return (span_t){0};
    if (blocks->encoded.owner)
        return blocks->encoded;
    uint32_t entries = totals(blocks).leaves;
    bytes_t *bytes = bytes_create(blocks_encoded_size(blocks));
    store_u32(bytes->data, entries);
    encoder_t encoder = {bytes->data + 4, bytes->data + 4 + (size_t) entries * ENTRY_BYTES};
    for (const part_t *part = blocks->parts; part < blocks->parts + blocks->count; part++) {
        if (part->whole)
            encode_entry(&encoder, part->offset, 0, part->whole);
        rope_each_leaf(part->rope, encode_leaf, &encoder);
    }
    return ((blocks_t *) blocks)->encoded = span_of(bytes);
}

span_t blocks_payloads(const blocks_t *blocks)
{
    unpacker_t in = {.rest = blocks_encode(blocks)};
    unpack_span(&in, (size_t) unpack_u32(&in) * ENTRY_BYTES);
    return in.rest;
}

/* The part's rope is NULL if the entry is damaged. */
static part_t decode_part(unpacker_t *table, unpacker_t *payloads)
{
    part_t part = {0};
    uint32_t first = unpack_u32(table), count = unpack_u32(table), size = unpack_u32(table);
    bool is_fragment = count == 0;
    if (is_fragment) {
        part = (part_t){.rope = NULL, .offset = first, .whole = size};
        first = unpack_u32(table);
        count = unpack_u32(table);
        size = unpack_u32(table);
    }
    span_t payload = unpack_span(payloads, size);
    bool fits = !is_fragment || (size > 0 && size < part.whole && part.offset <= part.whole - size);
    if (!table->failed && !payloads->failed && fits && first <= MAX_HOSTS && count > 0 &&
        count <= (size ? 1 : MAX_HOSTS + 1))
        part.rope = rope_leaf(first, count, payload);
    return part;
}

/* Joins neighbouring leaves pairwise, which takes linear time where appending would not. */
static void append_leaves(blocks_t *blocks, part_t *leaves, size_t count)
{
    for (; count > 1; count = (count + 1) / 2) {
        for (size_t i = 0; i < count; i += 2) {
            rope_t *left = leaves[i].rope, *right = i + 1 < count ? leaves[i + 1].rope : NULL;
            leaves[i / 2].rope = rope_concat(left, right);
            rope_unref(left);
            rope_unref(right);
        }
    }
    if (count == 1)
        append(blocks, leaves[0]);
}

static bool decode_parts(blocks_t *blocks, unpacker_t *table, unpacker_t *payloads,
                         uint32_t entries)
{
    part_t *pending = NEW_ARRAY(part_t, entries);
    size_t count = 0;
    bool ok = true;
    while (ok && table->rest.size > 0) {
        part_t part = decode_part(table, payloads);
        const part_t *last = count ? &pending[count - 1] : NULL;
        if (!(ok = part.rope && (!last || may_follow(last, &part)))) {
            rope_unref(part.rope);
            break;
        }
        if (last && (part.whole || last->whole || part.rope->first > rope_end(last->rope))) {
            append_leaves(blocks, pending, count);
            count = 0;
        }
        pending[count++] = part;
    }
    append_leaves(blocks, pending, count);
    free(pending);
    return ok && !table->failed && payloads->rest.size == 0;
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
    if (in.failed || !decode_parts(decoded, &table, &in, entries)) {
        blocks_unref(decoded);
        return false;
    }
    decoded->encoded = encoded;
    bytes_ref(encoded.owner);
    *blocks = decoded;
    return true;
}
