/* One job's ranks, in groups that have the same stack, as text and as JSON. */
#pragma once

#include "opal/util/json.h"
#include "orte/features/stacks/stacks.h"
#include "orte/head/fleet/jobs.h"

/* Every rank is in one group. The smallest comes first. */
stacks_t groups_make(const stacks_t *stacks, const running_job_t *job);
/* Moves the groups that have any of these ranks, which are sorted, to the front. */
void groups_put_first(stacks_t *groups, const idset_t *ranks);
void groups_print(FILE *out, const running_job_t *job, const stacks_t *groups);
/* Prints them on the stderr of the job's mpirun, under a line. Those of its first job also go into
 * the record, in place of any earlier ones. */
void groups_report(const running_job_t *job, const stacks_t *groups, const char *line);
json_t *groups_as_json(const stacks_t *groups);
json_t *ranks_as_json(const idset_t *ranks);
void groups_clear(stacks_t *groups);
