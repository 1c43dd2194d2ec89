/* The variables by which Open MPI's own launcher talks to its ranks. Every rank gets ours, since a
 * program may load Open MPI at any time. variables.c gives the reason for each.
 *
 * Needed by: Open MPI 4.1; and 5.0 for ULFM and its warnings.
 * Tests: core.open_mpi_4, survive.open_mpi_outlives_a_rank, frameworks.open_mpi_ignores_the_uri
 */
#pragma once

#include "orte/job/job.h"

#define OPEN_MPI_LAUNCHER_URI "OMPI_MCA_orte_hnp_uri"

/* Those that a launcher around us has left, which would tie a rank to that launcher. */
#define OPEN_MPI_LAUNCHER_VARIABLES                                                                \
    "OMPI_COMM_WORLD_*", "OMPI_MCA_orte_launch", OPEN_MPI_LAUNCHER_URI,                            \
        "OMPI_MCA_orte_local_daemon_uri", "OMPI_MCA_ess", "OMPI_MCA_ess_base_jobid",               \
        "OMPI_MCA_ess_base_vpid", "OMPI_MCA_ess_base_num_procs", "OMPI_MCA_pmix",                  \
        "OMPI_MCA_orte_ess_*", "OMPI_MCA_orte_top_session_dir", "OMPI_MCA_orte_jobfam_session_dir"

/* The ranks' folder is the PWD in `env`. */
void open_mpi_set_variables(const job_t *job, const program_t *program, const char *launch_id,
                            strv_t *env);

/* Sets OPEN_MPI_LAUNCHER_URI for other programs to read, but not for Open MPI. */
void open_mpi_set_hidden_uri(const char *uri, strv_t *env);
