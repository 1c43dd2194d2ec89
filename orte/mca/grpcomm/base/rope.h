/* The blocks of consecutive members, as an immutable balanced tree whose parts are shared.
 *
 * Sharing is what lets 100,000 simulated daemons each hold every block: joining and slicing make
 * only O(log n) new nodes. Functions borrow their arguments and return a new reference.
 */
#pragma once

#include "opal/util/wire.h"

typedef struct rope {
    uint32_t references;
    uint32_t first, count; /* members */
    uint32_t leaves;
    uint32_t height; /* 0 for a leaf: one member's payload, or any number of empty blocks */
    uint64_t bytes;
    uint64_t fingerprint; /* the sum of the blocks' own */
    union {
        struct rope *side[2];
        struct {
            bytes_t *owner;
            const uint8_t *data;
        };
    };
} rope_t;

/* `count` must be 1 unless the payload is empty. */
rope_t *rope_leaf(uint32_t first, uint32_t count, span_t payload);
rope_t *rope_ref(rope_t *rope);
void rope_unref(rope_t *rope);

static inline uint32_t rope_end(const rope_t *rope)
{
    return rope->first + rope->count;
}

/* `right` must start where `left` ends. Either may be NULL. */
rope_t *rope_concat(rope_t *left, rope_t *right);

/* The members from `first` up to `end`; NULL if there are none. */
rope_t *rope_slice(rope_t *rope, uint32_t first, uint32_t end);

/* The leaf that has this byte, which must be below rope->bytes, and where that starts. */
const rope_t *rope_leaf_at(const rope_t *rope, uint64_t byte, uint64_t *start);

typedef void leaf_fn(void *context, const rope_t *leaf);
void rope_each_leaf(const rope_t *rope, leaf_fn *visit, void *context);

/* Depends on the member, the size and the first bytes. Zero for an empty block. */
uint64_t block_fingerprint(uint32_t member, span_t payload);
