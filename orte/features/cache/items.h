/* What hosts get of a cached folder. The head numbers each file, folder and link as a *node* when
 * it lists the folder above; the cached folders themselves are nodes 0, 1 and so on. An *item* is
 * one part of a node: its status, its listing, or a block of its bytes. */
#pragma once
#include <sys/stat.h>

#include "opal/util/codec.h"

enum { BLOCK_BYTES = 256 << 10 };

/* Any other part is the number of a block. */
#define PART_STATUS UINT32_MAX
#define PART_LISTING (UINT32_MAX - 1)

typedef struct {
    uint32_t node, part;
} item_key_t;

typedef struct {
    struct stat stat;   /* without st_dev and st_blksize */
    bool is_readable;   /* by the job's user */
    const char *target; /* of a link; otherwise "" */
} node_status_t;

bytes_t *status_encode(const node_status_t *status);
/* The target points into the item. False if that is damaged. */
bool status_decode(span_t item, node_status_t *status);

typedef struct {
    const char *name;
    uint64_t inode;
    uint32_t type; /* as d_type */
    uint32_t node;
} listed_t;

/* The entries must be in the order of strcmp. */
bytes_t *listing_encode(const listed_t *entries, size_t count);
/* Neither decodes more of a listing than it needs. The name points into the item. */
bool listing_get(span_t item, size_t index, listed_t *entry);
bool listing_find(span_t item, const char *name, listed_t *entry);
