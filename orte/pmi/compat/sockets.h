/* Gives libpmix the sockets that port.c has admitted. These of its imports are redirected:
 *
 * - listen and accept: its listening socket is swapped for a pipe, so its own port, which would let
 *   any user in, never opens. On that pipe it reads the number of an admitted socket. Needed by
 *   libpmix 4.2 to 6.1, which have no call that takes a connected socket.
 * - read: asks for an immediate ACK. Clients of 4.2 to 6.1 send small unanswered messages with
 *   Nagle's algorithm on, so a delayed ACK would cost 40 ms in every MPI_Finalize.
 * - send: hides that a client has died. libpmix 4.2 corrupts its tables if its reply to a handshake
 *   fails, but copes when the next read does.
 *
 * Tests: core.libpmix_is_hosted_as_expected, core.a_libpmix_that_would_listen_is_not_started
 */
#pragma once

#include <stdbool.h>

/* Before PMIx_server_init, which must not be called if this fails. */
bool sockets_intercept(void);
/* After it. False if libpmix listens on a port of its own. */
bool sockets_are_intercepted(void);
/* Takes the socket. */
void sockets_pass(int fd);
