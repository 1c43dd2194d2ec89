/* What Slurm is doing to the job: whose signal this is, and whether the job is being ended. */
#pragma once

#include "orte/mca/ras/base/scheduler.h"

bool slurm_has_sent(signal_t signal);
void slurm_ask_state(const scheduler_t *self, allocation_state_fn *answer, void *context);
