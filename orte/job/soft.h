/* MPI's info key "soft": the numbers of ranks that a spawn may settle for, such as "1,4:64:4". */
#pragma once

#include "opal/util/problem.h"

bool soft_check(const char *list, problem_t *problem);
/* The largest of its numbers that is not above `most`, or 0. */
uint32_t soft_round_down(const char *list, uint32_t most);
