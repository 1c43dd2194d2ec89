/* Memory binding. A policy is "local", "firsttouch", "bind" or "interleave", the last two with an
 * optional ":NODES"; or "none", or NULL. Loop thread only. */
#pragma once

#include "opal/util/problem.h"

bool memory_check_policy(const char *policy, problem_t *problem);

/* Gives this thread the policy of a rank with these cpus, for the process that it starts to
 * inherit. The problem completes "rank 2 on n3 ...". */
bool memory_enter_policy(const char *policy, const char *cpus, problem_t *problem);
/* Puts the earlier one back, if there is need. */
void memory_leave_policy(void);
