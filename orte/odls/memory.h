/* Memory binding. A policy is "local", "firsttouch", "bind" or "interleave", the last two with an
 * optional ":NODES"; or "none", or NULL. */
#pragma once

#include "opal/util/problem.h"

bool memory_check_policy(const char *policy, problem_t *problem);

/* A policy as the kernel takes it. Zero changes nothing. */
typedef struct {
    int mode;
    unsigned long nodes[16];
} memory_policy_t;

/* For a rank with these cpus. The problem completes "rank 2 on n3 ...". */
bool memory_choose_policy(const char *policy, const char *cpus, memory_policy_t *chosen,
                          problem_t *problem);
/* In the rank's process. False with errno set. Async-signal-safe. */
bool memory_adopt_policy(const memory_policy_t *policy);
