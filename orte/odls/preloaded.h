/* This host's copies of the files that a session has preloaded. Loop thread only. */
#pragma once

#include "orte/proto/message.h"

/* A file's pieces come in order, and one file after another. A folder is one empty piece. */
typedef struct {
    uint32_t session;
    const char *name;
    uint32_t mode; /* as stat has it */
    uint64_t size, offset;
    span_t data;

} file_piece_t;

/* Makes the session's folder on first use, in `tmpdir` if that is not NULL. */
void preloaded_write(const file_piece_t *piece, const char *tmpdir);
/* Why some could not be written, or NULL. */
const char *preloaded_failure(uint32_t session);
/* NULL if it has none. */
const char *preloaded_folder(uint32_t session);

/* What the ranks have added or changed is kept, and then this returns the folder. Caller frees. */
char *preloaded_remove(uint32_t session);
void preloaded_remove_all(void);
