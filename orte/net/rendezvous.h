/* How a user's commands find that user's heads and daemons on this host.
 *
 * Each listens on an abstract Unix socket, which leaves no file behind and works with any TMPDIR.
 * Anyone can see and reach such a socket, so both ends check the other's user.
 */
#pragma once

#include "opal/util/strv.h"
#include "orte/proto/secret.h"

enum { RENDEZVOUS_FDS = 3, RENDEZVOUS_LONGEST_LABEL = 48 };

/* Returns a listening socket, or -1. Its name is "rollcall/UID/LABEL/KEY". The key is the same for
 * all of one launch, and cannot be guessed, so nobody can take the name first. */
int rendezvous_listen(const char *label, const token_t *launch);

/* As rendezvous_connect, to the socket that rendezvous_listen makes of the same arguments. */
int rendezvous_connect_to(const char *label, const token_t *launch);
/* The names of the sockets whose label starts with `prefix`. */
strv_t rendezvous_find(const char *prefix);

/* A blocking socket, or -1 if nobody of our user listens there. */
int rendezvous_connect(const char *name);

bool rendezvous_is_own_user(int fd);

/* A client's first byte carries its stdin, stdout and stderr. */
bool rendezvous_send_stdio(int fd);
bool rendezvous_send_fds(int fd, const int fds[RENDEZVOUS_FDS]);
/* The descriptors are the caller's if this succeeds. */
bool rendezvous_receive_stdio(int fd, int fds[RENDEZVOUS_FDS]);
