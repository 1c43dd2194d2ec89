/* Keeps some low descriptor numbers free until libpmix starts, by when hundreds of ranks may be
 * running.
 *
 * Needed by: libpmix 4.2, whose listening thread uses select.
 * Test: core.libpmix_starts_late_on_a_full_host
 */
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include "opal/util/loop.h"

typedef struct {
    int fds[16];
} low_descriptors_t;

static inline void low_descriptors_reserve(low_descriptors_t *reserved)
{
    for (size_t i = 0; i < COUNT_OF(reserved->fds); i++)
        reserved->fds[i] = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
}

static inline void low_descriptors_release(low_descriptors_t *reserved)
{
    for (size_t i = 0; i < COUNT_OF(reserved->fds); i++)
        fd_close(&reserved->fds[i]);
}
