/* One job's stacks, from a roll call: ranks with the same one form a group, the smallest first. */
#pragma once

#include "opal/util/json.h"
#include "orte/head/report/roll.h"

void stacks_print(FILE *out, const roll_t *roll, const running_job_t *job);
json_t *stacks_as_json(const roll_t *roll, const running_job_t *job);
