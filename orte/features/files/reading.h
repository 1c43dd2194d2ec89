/* Reads the files that are to be preloaded, a batch of pieces at a time, off the loop. */
#pragma once
#include "orte/features/files/files.h"

#include <time.h>

/* What a file was like when it was first read. Every host must get that version. */
typedef struct {
    bool is_known;
    uint64_t size;
    struct timespec changed;
} file_version_t;

typedef struct {
    /* Given: the files that may fit, starting from the one that `offset` is in. */
    strv_t paths;
    file_version_t *versions; /* of each; updated */
    uint64_t offset;          /* updated */
    /* Found. A piece lacks only its session and its name. */
    file_piece_t *pieces;
    size_t count;
    problem_t problem;
} batch_t;

/* For the files from `first` on. */
batch_t *batch_create(const files_options_t *options, const file_version_t *versions, size_t first,
                      uint64_t offset);
/* It may block. */
void batch_read(void *batch);
void batch_destroy(void *batch);

static inline bool piece_ends_file(const file_piece_t *piece)
{
    return piece->offset + piece->data.size == piece->size;
}
