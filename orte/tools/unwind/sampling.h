/* Takes each process's stack about 20 times a second. */
#pragma once

#include "orte/tools/unwind/tracer.h"

/* For each process it prints a line "OUTSIDE ALL", with how many samples did not wait for other
 * ranks, and how many there were. Then come the commonest stack outside, or if there was hardly any
 * the commonest of all, and an empty line. `batch_size` processes are stopped together. */
void sampling_print(trace_t *traces, size_t count, size_t batch_size, double seconds);
