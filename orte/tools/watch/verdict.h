/* What a rank's threads say of it, after a watch that has seen no progress. */
#pragma once

#include "orte/features/hangs/hangs.h"
#include "orte/tools/watch/threads.h"

/* Looks at the threads once more, so no breakpoint may be set. */
finding_t verdict_on(rank_t *rank);
