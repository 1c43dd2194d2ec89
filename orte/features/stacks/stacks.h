/* `rollcall stacks` and --get-stack-traces: where every rank is. Ranks with the same stack are
 * merged on the way up the tree. `rollcall ps` uses stacks too, to tell MPI_Finalize from other
 * fences. */
#pragma once

#include "opal/util/idset.h"
#include "orte/job/job.h"
#include "orte/proto/question.h"
#include "orte/runtime/features.h"

/* It is on in an inquiry that wants the stacks shown. */
extern const feature_t stacks_feature;

typedef struct {
    uint32_t session; /* 0 for all */
    /* Of each job that is in a fence, each host then traces only one rank, and no other job's. */
    bool only_fences;
} stacks_wanted_t;

/* Ranks that have the same stack. It has a line for each frame, the innermost first: the function,
 * the library or program, the source file and the line, with tabs between. Or else it is the reason
 * that there is none, without a tab. */
typedef struct {
    uint32_t job;
    char *stack;
    idset_t ranks;
} stack_report_t;

typedef struct {
    stack_report_t *items;
    size_t count;
} stacks_t;

extern const question_type_t stacks_question;

void stacks_add(stacks_t *stacks, proc_t proc, const char *stack);
