/* Takes the stacks of ranks, by way of rollcall-unwind. */
#pragma once

#include "opal/util/strv.h"

/* Gets one for each process, as stacks.h describes it. */
typedef void stacks_fn(void *context, const strv_t *stacks);

/* Calls back once, from the loop, and within `seconds`. */
void stacks_take(const uint32_t *pids, size_t count, double seconds, stacks_fn *callback,
                 void *context);
