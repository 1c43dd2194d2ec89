/* Open MPI's --tune files: lines of -x and --mca options, or of NAME = VALUE. */
#pragma once

#include "opal/util/problem.h"
#include "opal/util/strv.h"

/* `pair` is NAME=value. */
typedef void tuned_fn(void *context, const char *pair, const char *path, size_t line);

/* `paths` has commas between them. The variables are put in `env`. */
bool tune_read(const char *paths, tuned_fn *take, void *context, strv_t *env, problem_t *problem);
