/* Which of mpirun's variables go to other hosts. */
#pragma once

#include "opal/util/problem.h"
#include "opal/util/strv.h"

/* What -x does with NAME, NAME=value or PREFIX*. It appends, and env_merge later keeps the last
 * entry of each name. */
bool export_variable(strv_t *env, const char *spec, problem_t *problem);

/* Whether a library reads it to steer the whole job, so that hosts should agree on it. */
bool variable_is_tuning(const char *entry);
