/* Shared memory that an MPI library would have removed, had its rank not been ended. The files are
 * known by their names.
 *
 * Needed by: MPICH 4 and 5, and UCX, which tell nobody of their files; Open MPI 4.1 and 5.0, for a
 * rank that dies before it has told libpmix.
 * Tests: faults.shared_memory_in_the_making_is_removed_but_not_the_users,
 * faults.shared_memory_that_open_mpi_4_never_announced_is_removed
 */
#pragma once

#include <sys/types.h>

#include "opal/util/strv.h"

/* Adds the paths of those that a living process has open or mapped. */
void segments_note(pid_t pid, strv_t *paths);

/* Adds the paths of those whose names show that they are this PMIx namespace's. */
void segments_note_by_name(const char *nspace, strv_t *paths);

/* Removes the files, and clears the list. */
void segments_remove(strv_t *paths);
