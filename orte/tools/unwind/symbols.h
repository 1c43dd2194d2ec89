/* Names the frames of traces. The ranks of a host share their files, so each file's symbols and
 * debug information are read once. */
#pragma once

#include "opal/util/strv.h"
#include "orte/tools/unwind/tracer.h"

/* A line for each frame, as features/stacks/stacks.h describes, the innermost first. What is inside
 * the MPI library's entry point is left out. Takes the trace's modules. */
strv_t symbols_name_frames(trace_t *trace);
