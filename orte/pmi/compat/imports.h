/* Changes what libpmix gets when it calls a function of another library. The rest of the process is
 * not affected. */
#pragma once

#include <pmix_server.h>

#include "opal/sys/library.h"
#include "opal/util/log.h"
#include "opal/util/loop.h"

static inline bool imports_redirect(const char *name, import_t *replacement)
{
    bool is_done = library_redirect((const void *) (uintptr_t) PMIx_server_init, name, replacement);
    if (!is_done)
        log_verbose("libpmix does not import %s, so it is slower or less guarded", name);
    return is_done;
}
