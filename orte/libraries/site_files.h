/* The parameter files of the Open MPI that a job will use, which its own launcher would read. That
 * is the Open MPI which the first program is linked with; or else, unless the program has another
 * MPI, the one whose ompi_info is on PATH.
 *
 * Needed by: Open MPI 4.1 and 5.0, whose sites put their defaults for mpirun in those files.
 * Test: placement.the_sites_open_mpi_file
 */
#pragma once

#include "orte/job/job.h"

/* What the search has seen of the first program. */
typedef struct {
    bool is_open_mpi;
    bool has_mpichs_wrapper; /* it shows no MPI library itself, and the mpicc on PATH is MPICH's */
    reordering_t reordering;
} program_traits_t;

/* The weakest file comes first.
 * Both arguments may be NULL. If a file system hangs, this warns, and finds nothing. */
strv_t site_files_find(const job_spec_t *spec, program_traits_t *traits);
