/* What Slurm's variables and tools say about the job that we run in. Shared with plm/slurm. */
#pragma once

#include "opal/sys/children.h"
#include "orte/job/hosts.h"

/* NULL outside an allocation. */
const char *slurm_job_id(void);

/* The same, but that of the first component of a heterogeneous job; "" for none. */
const char *slurm_leader_id(void);
/* The components of a heterogeneous job, or 0 for an ordinary one. */
int slurm_group_count(void);

/* A variable's value for one component, or with group -1 for an ordinary job. "" if it is unset. */
const char *slurm_group_value(const char *name, int group);

/* Expands "5,1(x2)" into a new array. NULL if it is malformed or does not hold `count` numbers. */
uint32_t *slurm_parse_counts(const char *text, size_t count);

/* Adds each node in the output of `scontrol --details show job`, with its GPUs as its slots. */
void slurm_parse_gpu_counts(const char *details, hosts_t *nodes);

/* child_capture for one of Slurm's commands, aimed at the job's own cluster. */
void slurm_query(char *const *argv, double seconds, capture_fn *callback, void *context);
