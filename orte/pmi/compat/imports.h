/* Changes what libpmix gets when it calls a function of another library, by rewriting its own table
 * of imports. The rest of the process is not affected. */
#pragma once

#include "opal/util/loop.h"

typedef void import_t(void);

/* False if libpmix does not import the function, or not in a way that is known here. */
bool imports_redirect(const char *name, import_t *replacement);
