/* The singleton, as one of mpiexec's ancestors. A script may stand between the two. */
#pragma once

#include <sys/types.h>

#include "opal/util/mem.h"

/* The ancestor that has made the socket that listens on this TCP port, or 0. */
pid_t ancestor_listening_on(uint32_t port);

/* A process that has ended is no ancestor any more, whoever may get its pid. */
bool is_ancestor(pid_t pid);
