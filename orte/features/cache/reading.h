/* Reads one item from the real file system. This may block, so it touches nothing but its own data.
 * Whatever is no longer the file or folder that the job has seen gives ESTALE. */
#pragma once
#include "orte/features/cache/items.h"

/* Of a block that has been read. */
typedef struct {
    uint32_t block;
    uint8_t hash[16];
} digest_t;

typedef struct {
    item_key_t key;
    char *path;
    /* For a listing, that of the folder, and for a status, that of the folder above; or 0 if it is
     * not known yet. A listing sets it. */
    uint64_t folder_inode;
    /* For a block: what the file must be like. If only its time of change has moved, the result is
     * EAGAIN. A retry has the digests of the blocks so far. If those hold, it updates the time. */
    struct stat version;
    digest_t *digests;
    size_t digest_count;
    unsigned retries;

    int error;
    bytes_t *data; /* a status or a block */
    digest_t digest;
    listed_t *entries; /* a listing, whose names these own */
    size_t entry_count;
} reading_t;

void reading_run(void *reading);
void reading_destroy(void *reading);

static inline bool is_same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}
