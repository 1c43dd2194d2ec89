/* NAME = VALUE, as people write it. */
#pragma once

#include "opal/util/problem.h"

/* NAME=value from a line of a parameter file, which it may change; or NULL. Caller frees. */
char *settings_parse_line(char *line, problem_t *problem);
