/* Where a running process is, as gdb tells it. */
#pragma once

#include "opal/util/children.h"

/* Calls back later, with the frames of each thread or with the reason that there are none. */
void stack_take(pid_t pid, capture_fn *callback, void *context);
