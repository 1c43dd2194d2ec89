/* What both ends of a rank's output agree on.
 *
 * A daemon may have a window of bytes on their way to the head's stdout, for each job, and gets
 * credit back as they are written. So a slow reader slows the ranks, memory stays bounded, and no
 * other message waits behind more than a window.
 */
#pragma once

#include "opal/util/mem.h"

#include "orte/job/submission.h"

/* Many small messages cost more than their bytes. */
static inline size_t output_cost(size_t bytes)
{
    return bytes + 128;
}

static inline size_t output_window(size_t hosts)
{
    enum { IN_ALL = 16 << 20, LEAST = 16 << 10, MOST = 1 << 20 };
    return MAX(MIN(IN_ALL / hosts, MOST), LEAST);
}

enum { INPUT_CHUNK_BYTES = 256 << 10 };
