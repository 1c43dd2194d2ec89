/* Keys and values that stay compressed until one is asked for. A host keeps the result of a fence
 * this way, and so pays for what its ranks read rather than for all that the job has put.
 *
 * Each host writes its entries as *segments*, which are compressed one by one. Segments can be
 * joined in any number, so the result of an allgather is itself a run of segments. */
#pragma once

#include "opal/util/wire.h"

/* Zero is one that has no entries. */
typedef struct {
    packer_t segments;
    packer_t hashes, entries; /* of the segment that is being filled */
} archive_writer_t;

void archive_write(archive_writer_t *writer, span_t key, span_t value);
/* Hands over the segments, and empties the writer. */
bytes_t *archive_finish(archive_writer_t *writer);

typedef struct archive archive_t;

archive_t *archive_create(void);
/* Takes NULL too. */
void archive_destroy(archive_t *archive);
/* Keeps a reference to the segments, and expands none. False if they are damaged. */
bool archive_add(archive_t *archive, span_t segments);
/* Finds the value that was added last for the key. It is borrowed until the next call. */
bool archive_find(archive_t *archive, span_t key, span_t *value);
