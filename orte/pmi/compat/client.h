/* Makes one release of the client library find PMIX_NODEID for ranks on other hosts. It looks among
 * the keys of their host, where it never keeps that one, unless it takes its server for an old one.
 * It then finds nothing that the ranks of other jobs have put, so this is for a job that meets
 * none.
 *
 * Needed by: programs that are linked with libpmix 4.2.2, which is Debian 12's.
 * Test: libraries.keys_of_every_rank
 */
#pragma once

#include <string.h>

#include "opal/util/strv.h"
#include "opal/util/text.h"

/* `library` is the real path of the program's libpmix, or NULL. */
static inline void client_work_around(const char *library, strv_t *env)
{
    if (library && same_text(basename(library), "libpmix.so.2.6.2"))
        env_set(env, "PMIX_VERSION", "3.1.5");
}
