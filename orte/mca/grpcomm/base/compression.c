#include "orte/mca/grpcomm/base/compression.h"

#include <lz4.h>

/* A compressed block is this mark, the contribution's size, and LZ4 data. zstd would make it half
 * as long, but every daemon expands every block, and zstd does that slower than a link of
 * 10 Gbit/s carries the bytes. */
static const uint8_t mark[8] = {0x89, 'r', 'c', 'L', 'Z', '4', 0xfe, 0x01};

enum { HEADER_BYTES = sizeof mark + 4, SMALLEST_WORTH_TRYING = 512, BEST_RATIO = 255 };

static bool is_marked(const uint8_t *data, uint64_t size)
{
    return size >= HEADER_BYTES && memcmp(data, mark, sizeof mark) == 0;
}

/* One that begins with the mark by chance must be compressed, whatever that costs. */
bytes_t *compress_contribution(span_t contribution)
{
    bool must = is_marked(contribution.data, contribution.size);
    if (contribution.size > LZ4_MAX_INPUT_SIZE ||
        (contribution.size < SMALLEST_WORTH_TRYING && !must))
        return NULL;
    int size = (int) contribution.size, room = must ? LZ4_compressBound(size) : size / 4 * 3;
    char *packed = xmalloc((size_t) room);
    int length = LZ4_compress_default((const char *) contribution.data, packed, size, room);
    packer_t block = {0};
    if (length > 0) {
        pack_raw(&block, mark, sizeof mark);
        pack_u32(&block, (uint32_t) size);
        pack_raw(&block, packed, (size_t) length);
    }
    free(packed);
    return length > 0 ? packer_finish(&block) : NULL;
}

typedef struct {
    uint64_t size;
    bool has_compressed, is_damaged;
    uint8_t *next;
} expansion_t;

static void measure_leaf(void *context, const rope_t *leaf)
{
    expansion_t *expansion = context;
    bool is_compressed = is_marked(leaf->data, leaf->bytes);
    uint64_t size = is_compressed ? load_u32(leaf->data + sizeof mark) : leaf->bytes;
    expansion->has_compressed |= is_compressed;
    expansion->is_damaged |= size > leaf->bytes * BEST_RATIO || size > LZ4_MAX_INPUT_SIZE;
    expansion->size += size;
}

static void expand_leaf(void *context, const rope_t *leaf)
{
    expansion_t *expansion = context;
    if (is_marked(leaf->data, leaf->bytes)) {
        int size = (int) load_u32(leaf->data + sizeof mark);
        expansion->is_damaged |=
            LZ4_decompress_safe((const char *) leaf->data + HEADER_BYTES, (char *) expansion->next,
                                (int) (leaf->bytes - HEADER_BYTES), size) != size;
        expansion->next += size;
    } else if (leaf->bytes > 0) {
        expansion->next = mempcpy(expansion->next, leaf->data, leaf->bytes);
    }
}

uint64_t expanded_size(const blocks_t *blocks)
{
    expansion_t expansion = {0};
    blocks_each_leaf(blocks, measure_leaf, &expansion);
    return expansion.size;
}

bool expand_contributions(const blocks_t *blocks, span_t *contributions)
{
    expansion_t expansion = {0};
    blocks_each_leaf(blocks, measure_leaf, &expansion);
    *contributions = (span_t){0};
    if (expansion.is_damaged)
        return false;
    if (!expansion.has_compressed) {
        *contributions = blocks_payloads(blocks);
        bytes_ref(contributions->owner);
        return true;
    }
    bytes_t *bytes = bytes_create(expansion.size);
    expansion.next = bytes->data;
    blocks_each_leaf(blocks, expand_leaf, &expansion);
    if (expansion.is_damaged)
        bytes_unref(bytes);
    else
        *contributions = span_of(bytes);
    return !expansion.is_damaged;
}
