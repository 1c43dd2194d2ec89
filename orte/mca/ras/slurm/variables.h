/* The SLURM_ variables of a rank: those that a task of srun would have in its place. */
#pragma once

#include "orte/mca/ras/base/scheduler.h"

bool slurm_describes_job(const char *entry);
bool slurm_describes_host(const char *entry);
void slurm_set_job_variables(const task_layout_t *layout, strv_t *env);
void slurm_set_rank_variables(uint32_t rank, uint32_t local_rank, strv_t *env);
