/* Whether a command runs an MPI program, as far as its words and files tell. Such a rank needs a
 * terminal for its stdout, or the C library holds its lines back. A filter such as gzip refuses
 * one.
 */
#pragma once

#include "opal/util/strv.h"

/* It looks through wrappers, into the libraries that a program needs, and at the commands of a
 * shell script. A Python that will ignore PYTHONUNBUFFERED counts too. */
bool command_needs_terminal(const strv_t *argv, const char *wdir, const strv_t *env);
