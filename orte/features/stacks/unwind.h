/* Takes the stacks of ranks, by way of rollcall-unwind. */
#pragma once

#include "orte/features/stacks/stacks.h"

/* Gets one for each process, as stacks.h describes it, or as tools/unwind/sampling.h does. */
typedef void stacks_fn(void *context, const strv_t *stacks);

/* Calls back once, from the loop, and within `seconds`. */
void stacks_take(const idset_t *pids, const stacks_wanted_t *wanted, double seconds,
                 stacks_fn *callback, void *context);
