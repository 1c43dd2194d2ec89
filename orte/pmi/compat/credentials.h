/* Lets in a rank whose container shows it another user id. libpmix compares the ids that a client
 * states with the daemon's, and so would refuse the rank. That check keeps nobody out, since a
 * client can state any ids; port.c has asked the kernel who owns the socket. So libpmix's recv,
 * with which it reads a handshake, is given the ids as they are outside the container.
 *
 * Needed by: libpmix 4.2 and 5.0.
 * Tests: containers.a_rank_with_another_user_id_joins, faults.other_users_are_kept_out
 */
#pragma once

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "orte/pmi/compat/imports.h"

/* A handshake's body starts with the security module's name and the size of its credential. The
 * credential follows, and then the kind of client, which is 0 for a rank. */
static inline ssize_t credentials_receive(int fd, void *data, size_t size, int flags)
{
    static const char native[] = {'n', 'a', 't', 'i', 'v', 'e', 0, 0, 0, 0, 8};
    const uint32_t ids[] = {geteuid(), getegid()};
    const size_t kind_at = sizeof native + sizeof ids;
    uint8_t *body = data;
    ssize_t got = recv(fd, data, size, flags);
    if (got > (ssize_t) kind_at && memcmp(body, native, sizeof native) == 0 && body[kind_at] == 0)
        memcpy(body + sizeof native, ids, sizeof ids);
    return got;
}

/* Before PMIx_server_init. */
static inline void credentials_translate(void)
{
    imports_redirect("recv", (import_t *) credentials_receive);
}
