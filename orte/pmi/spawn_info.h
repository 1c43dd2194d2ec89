/* The info keys of MPI_Comm_spawn, whichever protocol brought them. */
#pragma once

#include "orte/job/spec.h"

/* Applies one key, by its MPI name, to a segment. Keys that mean nothing to us are ignored, as MPI
 * requires. */
bool spawn_info_apply(segment_t *segment, const char *key, const char *value, problem_t *problem);
/* For the key "file", which names a file of further keys. */
bool spawn_info_read_file(segment_t *segment, const char *wdir, const char *name,
                          problem_t *problem);
