/* Names the frames of traces. The ranks of a host share their files, so each file's symbols and
 * debug information are read once. */
#pragma once

#include "opal/util/strv.h"
#include "orte/tools/unwind/tracer.h"

/* A line for each frame, as features/stacks/stacks.h describes, the innermost first. What is inside
 * the MPI library's entry point is left out. */
strv_t symbols_name_frames(const trace_t *trace);
/* Leaves only the trace's pid. Its modules live on if names are read from them. */
void symbols_release(trace_t *trace);
