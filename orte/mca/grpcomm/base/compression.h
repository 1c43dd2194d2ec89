/* A host's ranks publish much the same bytes, so its block is worth compressing.
 *
 * A block says for itself whether it is compressed. So members need not agree, components see only
 * the bytes that travel, and data that does not shrink is never copied.
 */
#pragma once

#include "orte/mca/grpcomm/base/blocks.h"

/* The first call to LZ4 does this too. */
void compression_load_lz4(void);

/* A new reference to the block that stands for this contribution, or NULL if that is itself. */
bytes_t *compress_contribution(span_t contribution);

/* The size of all the contributions that a set stands for. */
uint64_t expanded_size(const blocks_t *blocks);
/* Those contributions, in member order, with a new reference. False if a block is damaged. */
bool expand_contributions(const blocks_t *blocks, span_t *contributions);
