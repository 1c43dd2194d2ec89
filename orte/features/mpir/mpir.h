/* The MPIR process acquisition interface, by which a parallel debugger finds the ranks. The daemons
 * report their ranks' pids, and the head sends mpirun the table that the debugger reads there. */
#pragma once

#include "orte/proto/message.h"

typedef struct {
    const char *host, *program;
    uint32_t pid; /* 0 if it has ended */
} debugged_process_t;

typedef struct {
    debugged_process_t *items; /* by rank */
    size_t count;
} debugged_processes_t;

#define MPIR_MESSAGES(ROW)                                                                         \
    ROW(MSG_PROCESS_TABLE, UNNUMBERED, code_table) /* debugged_processes_t                         \
                                                    */
MPIR_MESSAGES(DECLARE_MESSAGE)
