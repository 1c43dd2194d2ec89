/* Build systems ask the launcher which MPI library they are building for. We serve them all, so we
 * answer for the library of the compiler wrapper on PATH. A wrong guess changes no job.
 *
 * - OpenCoarrays reads --version. Given the words "Open MPI", it leaves out its code for MPICH, and
 *   refuses gfortran 14 and later.
 * - PETSc's configure runs `mpiexec -n 1 printenv`. It refuses MPICH if it finds
 *   OMPI_COMM_WORLD_SIZE there, unless it also finds MPIR_CVAR_CH3; that makes it refuse Open MPI.
 *
 * Versions: the mpicc of MPICH 4.0 and 5.0 is a script that sets MPICH_VERSION.
 * Tests: switching.version_follows_the_compiler_wrapper, switching.petscs_probes
 */
#pragma once

#include "opal/util/strv.h"

/* Whether the mpicc on PATH is MPICH's. It reads the user's files, so it may block. */
bool wrapper_is_mpichs(void);

/* Adds the variable by which a launcher counts as MPICH's. */
void wrapper_mark_as_mpichs(strv_t *env);
