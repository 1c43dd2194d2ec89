/* `rollcall stacks` and --get-stack-traces: where every rank is. Ranks with the same stack are
 * merged on the way up the tree. `rollcall ps` uses stacks too, to tell MPI_Finalize from other
 * fences. */
#pragma once

#include "opal/util/idset.h"
#include "orte/job/job.h"
#include "orte/proto/question.h"
#include "orte/runtime/features.h"

/* How long the daemons have for all stacks, besides any time for sampling. */
#define STACKS_SECONDS 25.0
#define LONGEST_SAMPLE_SECONDS 3600.0

typedef struct {
    bool with_threads;     /* and with the processes below each rank */
    double sample_seconds; /* or 0 for one look */
} stacks_options_t;

/* It is on in an inquiry that wants the stacks shown, and in a job that has --get-stack-traces. */
extern const feature_t stacks_feature;

/* For reducer_ask, which gives the deepest daemons a fifth less. */
static inline double stacks_patience(const stacks_options_t *options)
{
    return STACKS_SECONDS + 1.5 * options->sample_seconds;
}

typedef struct {
    uint32_t session; /* 0 for all */
    /* Of each job that is in a fence, each host then traces only one rank, and no other job's. */
    bool only_fences;
    bool is_gentle; /* nobody has asked, and the job is to go on, so no system call may be disturbed
                     */
    stacks_options_t options;
} stacks_wanted_t;

/* Ranks that have the same stack. It has a line for each frame of the main thread, the innermost
 * first: the function, the library or program, the source file and the line, with tabs between. Or
 * else it is the reason that there is none, without a tab.
 *
 * Headings may follow, which have no function, but one of the kinds below, a name and a count. The
 * frames after a heading are those of so many threads or processes. */
typedef struct {
    uint32_t job;
    char *stack;
    idset_t ranks;
} stack_report_t;

#define HEADING_STOPPED "stopped"
#define HEADING_THREAD "thread"
#define HEADING_PROCESS "process"

/* How the interpreter's frames start, where Python's own are not known. */
#define PYTHON_INTERPRETER "_PyEval_EvalFrame"

/* In how many of its samples a rank was not waiting for others. */
typedef struct {
    proc_t proc;
    uint32_t outside, all;
} sample_count_t;

typedef struct {
    stack_report_t *items;
    size_t count;
    sample_count_t *samples;
    size_t sample_count;
} stacks_t;

extern const question_type_t stacks_question;

void stacks_add(stacks_t *stacks, proc_t proc, const char *stack);
