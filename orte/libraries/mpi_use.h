/* Whether a command runs an MPI program, as far as its words and files tell. Such a rank needs a
 * terminal for its stdout, or the C library holds its lines back, and a crash loses them. No plain
 * rule will do: a filter such as gzip refuses a terminal, and bulk output is slower through one.
 *
 * Needed by: every MPI.
 * Tests: defaults.printed_lines_outlive_an_mpi_rank, defaults.filters_still_get_a_pipe
 */
#pragma once

#include "opal/util/strv.h"

/* It looks through wrappers, into the libraries that a program needs, and at the commands of a
 * shell script. A Python that will ignore PYTHONUNBUFFERED counts too. */
bool command_needs_terminal(const strv_t *argv, const char *wdir, const strv_t *env);

/* The start of a shell script, or NULL for any other file. Caller frees. */
char *shell_script_read(const char *path);
