/* Works out which file the dynamic linker would load for a program, without running either. */
#pragma once

#include "opal/util/strv.h"

/* The real path of the library `soname`, if the program itself needs it and there is no doubt about
 * which file that is; otherwise NULL. The caller frees it. */
char *linkage_find_library(const char *program, const char *soname, const char *wdir,
                           const strv_t *env);
