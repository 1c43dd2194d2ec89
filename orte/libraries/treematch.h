/* Open MPI reorders the ranks of MPI_Dist_graph_create with its component treematch. That gets the
 * PMIX_NODEID of every rank, and crashes or hangs without one. A client of libpmix never asks its
 * server for that key, so it cannot be served lazily. Instead, a job whose program imports the call
 * has all its ranks described. Any other large job runs without the component, so a call that the
 * guess has missed keeps the ranks in their order, as MPI allows.
 *
 * The client of libpmix 4.2.2 finds that key for no rank on another host, described or not. So a
 * program that uses it runs without the component whenever it spans hosts.
 *
 * Needed by: Open MPI 4.1 and 5.0, with libpmix 4.2 and 5.0.
 * Test: scale.a_graph_is_reordered_alike
 */
#pragma once

#include "orte/job/job.h"
#include "orte/libraries/linkage.h"
#include "orte/libraries/open_mpi.h"

/* From the program's file and that of its Open MPI, which may be NULL. It may block. */
reordering_t treematch_guess(const linkage_t *program, const char *open_mpi, const strv_t *env);
/* Whether the environment names it as a component to use. */
bool treematch_is_chosen(const strv_t *env);
void treematch_exclude(const open_mpi_settings_t *settings, strv_t *env);
