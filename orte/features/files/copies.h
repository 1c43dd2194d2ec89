/* This host's copies of the files that a session has preloaded. Loop thread only. */
#pragma once

#include "orte/features/files/files.h"

/* Makes the session's folder on first use, in `tmpdir` if that is not NULL. */
void copies_write(const file_piece_t *piece, const char *tmpdir);
/* Why some could not be written, or NULL. */
const char *copies_failure(uint32_t session);
/* NULL if it has none. */
const char *copies_folder(uint32_t session);

/* What the ranks have added or changed is kept, and then this returns the folder. Caller frees. */
char *copies_remove(uint32_t session);
void copies_remove_all(void);
