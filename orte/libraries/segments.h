/* Shared memory that an MPI library would have removed, had its rank not been ended. */
#pragma once

#include <sys/types.h>

#include "opal/util/strv.h"

/* Adds the paths of those that a living process has open or mapped. */
void segments_note(pid_t pid, strv_t *paths);

/* Adds the paths of those whose names show that they are this PMIx namespace's. */
void segments_note_by_name(const char *nspace, strv_t *paths);

/* Removes the files, and clears the list. */
void segments_remove(strv_t *paths);
