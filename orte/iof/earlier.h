/* Moves an earlier job's output files out of a new job's way. They go to a new folder, earlier.N,
 * in the deepest one that their pattern names outright, and keep their paths below that. */
#pragma once

#include "opal/util/problem.h"
#include "orte/iof/iof.h"

typedef struct {
    strv_t patterns; /* absolute, as in label.h */
    strv_t hosts;    /* of this job's daemons */
    /* What came of it */
    strv_t folders;
    problem_t problem;
} earlier_t;

/* It may block. False if a file could not be moved. */
bool earlier_move(earlier_t *earlier);
void earlier_destroy(earlier_t *earlier);
