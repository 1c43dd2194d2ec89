/* The process's private folder, which libpmix and the ranks' MPI libraries fill. Loop thread only.
 */
#pragma once

#include "opal/util/problem.h"

/* Makes it on first use: in `tmpdir` if that is not NULL and will do. The path lasts as long as the
 * process. NULL on failure. */
const char *folder_get(const char *tmpdir, problem_t *problem);
void folder_remove(void);
