/* Tells whether libpmix has yet to read a rank's last messages. A rank waits only 2 s for the
 * answer to its finalize, so after a stall of ours its exit can be the first news.
 *
 * Needed by: libpmix 4.2 to 6.1, which close a socket once they have read to its end.
 * Test: defaults.ranks_that_finalize_while_their_own_daemon_is_frozen
 */
#pragma once

#include <sys/types.h>

#include "orte/job/job.h"

/* Zero has none. */
typedef struct {
    struct pmix_connection *items;
    size_t count;
} connections_t;

/* Before libpmix is given the socket. */
void connections_add(connections_t *connections, proc_t proc, int fd);
void connections_forget_job(connections_t *connections, uint32_t job);
/* Whether the rank has closed a socket that libpmix still holds. */
bool connections_are_unread(const connections_t *connections, proc_t proc);
