/* What a command's files say about its MPI library, and what its ranks are given for that. Every
 * guess may be missing, as when a file system hangs. The job then still runs, with the defaults
 * that a Python program gets. The other headers of this folder explain the guesses, but for these:
 *
 * - A rank of a library with PMIx will connect, so libpmix starts while the rank loads. One of
 *   MPICH never will, so it needs no shared store. A wrong guess costs only time.
 *   Tests: core.libpmix_is_hosted_as_expected, libraries.shared_store
 * - Open MPI spins while it waits, unless it is told that its host is crowded (4.1 and 5.0).
 *   Test: libraries.files_beat_our_defaults
 * - An Open MPI that is loaded later, as by Python, gets no terminal, and is asked to flush its
 *   lines instead (4.1 and 5.0). Test: defaults.printed_lines_outlive_a_python_rank
 * - The client of libpmix 4.2.2, which is Debian 12's, finds PMIX_NODEID for ranks on other hosts
 *   only if it takes its server for an old one. It then finds nothing that the ranks of other jobs
 *   have put, so this is for a job that meets none. Test: libraries.keys_of_every_rank
 */
#pragma once

#include "orte/job/job.h"
#include "orte/libraries/open_mpi.h"

/* Zero if nothing is known. */
typedef struct {
    bool is_open_mpi, is_mpich, needs_terminal;
    bool expects_pmix, may_use_pmix;
    bool lacks_ulfm;
    bool is_in_container;
    bool needs_old_server; /* and spawns nothing */
    char *clearing;        /* what clears the MPI program's environment */
    open_mpi_settings_t settings;
} guesses_t;

/* What is worth finding out, for a job's options. */
typedef struct {
    bool terminal, ulfm;
} wanted_guesses_t;

/* Reads the user's files, so it may block. The folder is the PWD in `env`. */
guesses_t guesses_make(const strv_t *argv, const strv_t *env, wanted_guesses_t wanted);
void guesses_clear(guesses_t *guesses);

/* A crowded host has more ranks than cores. A job that is alone can meet no other. */
void guesses_apply(const guesses_t *guesses, const job_options_t *options, bool is_crowded,
                   bool is_alone, strv_t *env);
