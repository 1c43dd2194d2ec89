/* Which ranks of a hung job are the likely cause. */
#pragma once

#include "orte/features/hangs/hangs.h"
#include "orte/features/stacks/stacks.h"

typedef struct {
    idset_t ranks; /* rising; none if no rank stands out */
    finding_t finding;
} culprits_t;

/* `by_finding` has the job's ranks, and `groups` its stacks. */
culprits_t culprits_find(const idset_t by_finding[FINDINGS], const stacks_t *groups);
/* Completes "rank 2 on n3 ...", or for several "ranks 2-3 on n3 ...". */
const char *finding_describe(finding_t finding, bool is_one);
