/* Sets of blocks, and their form on the wire. NULL is the empty set everywhere.
 *
 * Functions borrow their arguments and return a new reference. One thread only, but the spans that
 * come out may be kept, and dropped anywhere, by taking a reference to their owner.
 */
#pragma once

#include <rollcall/grpcomm.h>

#include "orte/mca/grpcomm/base/rope.h"

typedef rollcall_blocks_t blocks_t;

blocks_t *blocks_single(uint32_t member, span_t payload);
blocks_t *blocks_ref(const blocks_t *blocks);
void blocks_unref(blocks_t *blocks);

/* If the sets overlap, returns false and a member that is in two of them. Fragments become a block
 * again when all are there. */
bool blocks_join(const blocks_t *const *sets, size_t set_count, blocks_t **joined,
                 uint32_t *shared_member);
/* The blocks of `count` members from `first`, wrapping round at `size`. */
blocks_t *blocks_slice(const blocks_t *blocks, uint32_t first, uint32_t count, uint32_t size);
/* One of `count` pieces of equal bytes, which may have fragments of blocks at its ends. */
blocks_t *blocks_piece(const blocks_t *blocks, uint32_t index, uint32_t count);

uint32_t blocks_count(const blocks_t *blocks); /* fragments do not count */
uint64_t blocks_bytes(const blocks_t *blocks);
void blocks_each_leaf(const blocks_t *blocks, leaf_fn *visit, void *context);
uint64_t blocks_fingerprint(const blocks_t *blocks);
/* The lowest member from `first` on that has no block here. */
uint32_t blocks_first_gap(const blocks_t *blocks, uint32_t first);

/* The wire form is a table of (first member, count, size), then the payloads in member order. A
 * fragment's entry follows an extra entry of (offset, 0, its block's size). The wire form is made
 * once and kept with the set, and a decoded set keeps the buffer that it came from. So passing a
 * set on, or handing its payloads to the ranks, copies nothing. The spans are the set's. */
uint64_t blocks_encoded_size(const blocks_t *blocks);
span_t blocks_encode(const blocks_t *blocks);
span_t blocks_payloads(const blocks_t *blocks);
bool blocks_decode(span_t encoded, blocks_t **blocks);
