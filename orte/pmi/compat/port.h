/* The loopback port that PMIx clients dial, which is ours and not libpmix's.
 *
 * libpmix believes whatever user a client claims to be, and one silent connection blocks it. So a
 * connection passes only if the kernel says that it is our own user's, and only once it holds a
 * whole handshake that names a job of this launch.
 *
 * Needed by: libpmix 4.2 to 6.1.
 * Tests: faults.other_users_are_kept_out, and the unit tests of port_inspect
 */
#pragma once

#include "opal/util/loop.h"
#include "orte/proto/secret.h"

typedef struct port port_t;

/* Takes the socket, from which nothing has been read. */
typedef void port_client_fn(void *context, int fd, uint32_t job);

typedef struct {
    int fd; /* -1 if there is no loopback interface, which the user has been told */
    unsigned port;
} port_socket_t;

port_socket_t port_listen(void);
/* Takes such a socket, which another process may have made. */
port_t *port_open(loop_t *loop, int fd, const token_t *launch, port_client_fn *admitted,
                  void *context);
void port_close(port_t *port);

typedef enum { HANDSHAKE_PARTIAL, HANDSHAKE_WHOLE, HANDSHAKE_FOREIGN } handshake_state_t;

/* Judges the first bytes from a client. `needed` is set if partial, `job` if whole. */
handshake_state_t port_inspect(const token_t *launch, const uint8_t *data, size_t size,
                               size_t *needed, uint32_t *job);
