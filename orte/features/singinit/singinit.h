/* A singleton is an MPI program that was started without a launcher. When one of MPICH's needs a
 * launcher after all, as for a spawn, it listens on a port, runs `mpiexec -pmi_args ...`, and waits
 * for a PMI-1 server to connect and say "singinit".
 *
 * mpiexec then runs an ordinary job whose only rank is relay.c, which stands in for the singleton.
 * So the head and the daemons need to know nothing of singletons. */
#pragma once

#include <sys/types.h>

#include "orte/runtime/features.h"

typedef struct {
    pid_t pid;
} singleton_t;

extern const feature_t singinit_feature;
