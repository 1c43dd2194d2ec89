/* Where a thread is. Finding that out stops the thread for a moment. */
#pragma once

#include "orte/tools/unwind/tracer.h"

typedef struct {
    enum { SITE_UNKNOWN, SITE_PROGRAM, SITE_MPI, SITE_GPU } kind;
    uintptr_t return_address; /* of the call into MPI, or into a GPU's library */
    uint64_t callers;         /* a hash of the frames above that call, or above the innermost */
} site_t;

/* Takes the trace again. If the kind is unknown, the trace has the reason. MPI waits in no
 * fragile system call, so a thread that does counts as in the program. */
site_t site_find(trace_t *trace);
