/* Makes the text of a stack, as features/stacks/stacks.h describes it. The caller frees it. */
#pragma once

#include "orte/tools/unwind/tracer.h"

/* Of a process whose main thread has been traced. `with_threads` adds its other threads, and the
 * processes below it. */
char *stack_describe(const trace_t *trace, bool with_threads);
/* Only the native frames of one thread, which is quick. */
char *stack_describe_native(const trace_t *trace);
