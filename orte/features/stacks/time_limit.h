/* With --get-stack-traces, takes the stacks shortly before the scheduler's time limit. At the limit
 * itself the ranks are signalled, and nothing may delay that. These are session hooks. */
#pragma once

#include "orte/head/parts.h"

void *time_limit_create(const head_parts_t *head, const owner_t *owner);
void time_limit_destroy(void *state);
