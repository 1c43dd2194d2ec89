/* How mpirun was started: under which of its names, and whether through Open MPI's own mpirun.
 *
 * From 5.0 on, that mpirun only sets some variables, and then executes the program that
 * OMPI_PRTERUN names, with its own arguments. invocation.c says what becomes of the variables.
 *
 * Versions: Open MPI 5.0.11 was run. The sources of 5.0.0, 5.0.9 and the branch for 6 were read.
 * Tests: switching.open_mpi_5_runs_us, switching.a_moved_open_mpi_keeps_its_libpmix_to_itself
 */
#pragma once

#include "opal/util/strv.h"

/* Its texts last as long as the process. */
typedef struct {
    const char *name;             /* mpirun, mpiexec or oshrun */
    const char *open_mpi_version; /* of the Open MPI whose mpirun has started us, or NULL */
    bool has_hydras_name;         /* as a link named mpiexec.hydra or mpirun.mpich has */
} invocation_t;

/* `path` is argv[0]. This changes the environment, so call it before any thread starts. Variables
 * that are only for the ranks move to `for_ranks`. */
invocation_t invocation_take(const char *path, strv_t *for_ranks);
