/* The MPIR process acquisition interface, by which a parallel debugger finds the ranks. The daemons
 * report their ranks' pids, and the head sends mpirun the table that the debugger reads there. */
#pragma once

#include "orte/proto/message.h"

/* A debugger that attaches stops mpirun and reads the table at once, so every job has one. It is
 * therefore sent in a form that takes 4 bytes for each rank. */
typedef struct {
    strv_t host_names, program_paths;
    size_t size;
    /* By rank */
    uint32_t *host, *program; /* into those lists */
    uint32_t *pids;           /* 0 if it has ended */
} debugged_processes_t;

typedef struct {
    uint32_t *items; /* of one host's ranks */
    size_t count;
} host_pids_t;

/* It is on if a debugger has started mpirun. Each rank is then stopped as it starts. */
extern const feature_t mpir_feature;

#define MPIR_MESSAGES(ROW)                                                                         \
    ROW(MSG_PIDS, TO_SESSION, code_pids)                                                           \
    ROW(MSG_PROCESS_TABLE, UNNUMBERED, code_table)
MPIR_MESSAGES(DECLARE_MESSAGE)
