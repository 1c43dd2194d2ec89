/* The loopback port that PMIx clients dial, which is ours and not libpmix's.
 *
 * libpmix believes whatever user a client claims to be, and one silent connection blocks it. So a
 * connection passes only if the kernel says that it is our own user's, and only once it holds a
 * whole handshake that names a job of this launch.
 */
#pragma once

#include "orte/oob/secret.h"

typedef struct gate gate_t;

/* Takes the socket, from which nothing has been read. */
typedef void gate_fn(void *context, int fd, uint32_t job);

typedef struct {
    int fd; /* -1 if there is no loopback interface, which the user has been told */
    unsigned port;
} gate_socket_t;

gate_socket_t gate_listen(void);
/* Takes such a socket, which another process may have made. */
gate_t *gate_open(int fd, const token_t *launch, gate_fn *passed, void *context);
void gate_close(gate_t *gate);

typedef enum { HANDSHAKE_PARTIAL, HANDSHAKE_WHOLE, HANDSHAKE_FOREIGN } handshake_state_t;

/* Judges the first bytes from a client. `needed` is set if partial, `job` if whole. */
handshake_state_t gate_inspect(const token_t *launch, const uint8_t *data, size_t size,
                               size_t *needed, uint32_t *job);
