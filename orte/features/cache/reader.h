/* The head's view of the cached folders. A node's status and listing are read once and kept, so
 * every host sees the same ones for the whole job. A block is given only while its file has that
 * status, and still has all the bytes that were given before. */
#pragma once
#include "orte/features/cache/items.h"
#include "orte/head/fleet/file_calls.h"

typedef struct reader reader_t;

/* `error` is an errno, or 0. The data is borrowed. */
typedef void item_read_fn(void *context, item_key_t key, int error, span_t data);

/* Borrows the calls, which must be abandoned before the reader is destroyed. */
reader_t *reader_create(const strv_t *folders, file_calls_t *calls, item_read_fn *callback,
                        void *context);
void reader_destroy(reader_t *reader);

/* The callback may run before this returns. */
void reader_read(reader_t *reader, item_key_t key);
/* The caller frees it. */
char *reader_path(const reader_t *reader, uint32_t node);

/* The number of the cached folder that the node is in. */
uint32_t reader_folder(const reader_t *reader, uint32_t node);
