/* How a user's commands find that user's heads and daemons on this host.
 *
 * Each listens on an abstract Unix socket, which leaves no file behind and works with any TMPDIR.
 * Anyone can see and reach such a socket, so both ends check the other's user. Root may reach
 * anybody's.
 */
#pragma once

#include <sys/types.h>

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

/* A blocking socket, or -1 unless the user in its name listens there. */
int rendezvous_connect(const char *name);

/* The names of every user's sockets, and whose one is. */
strv_t rendezvous_find_everybodys(void);
uid_t rendezvous_owner(const char *name);

/* Whether the other end of a socket is this user's, or root's. */
bool rendezvous_may_admit(int fd);

/* A client's first byte carries its stdin, stdout and stderr, and says whether a job follows. The
 * first of these is for a job. */
bool rendezvous_send_stdio(int fd);
bool rendezvous_send_fds(int fd, const int fds[RENDEZVOUS_FDS]);
/* Looks at that byte, and leaves it. */
bool rendezvous_brings_job(int fd);
/* The descriptors are the caller's if this succeeds. */
bool rendezvous_receive_stdio(int fd, int fds[RENDEZVOUS_FDS]);
