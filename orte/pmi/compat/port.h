/* A loopback port that ranks dial. That of PMIx clients is ours and not libpmix's.
 *
 * libpmix believes whatever user a client claims to be, and one silent connection blocks it. So a
 * connection passes only if the kernel says that it is our own user's, and only once it holds a
 * whole handshake.
 *
 * Needed by: libpmix 4.2 to 6.1.
 * Test: faults.other_users_are_kept_out
 */
#pragma once

#include "opal/util/loop.h"
#include "opal/util/wire.h"

typedef struct port port_t;

enum { LONGEST_HANDSHAKE = 8192 };

typedef enum { HANDSHAKE_PARTIAL, HANDSHAKE_WHOLE, HANDSHAKE_FOREIGN } handshake_state_t;

typedef struct {
    /* Judges the first bytes from a client. If they are too few, it says how many it needs. */
    handshake_state_t (*inspect)(void *context, span_t start, size_t *needed);
    /* Takes the socket, from which nothing has been read. */
    void (*admitted)(void *context, int fd, span_t start);
} port_handlers_t;

typedef struct {
    int fd; /* -1 if there is no loopback interface, which the user has been told */
    unsigned port;
} port_socket_t;

port_socket_t port_listen(void);
/* Takes such a socket, which another process may have made. */
port_t *port_open(loop_t *loop, int fd, const port_handlers_t *handlers, void *context);
/* Takes back an admitted socket, for a protocol whose handshake has a second step. */
void port_inspect(port_t *port, int fd);
void port_close(port_t *port);
