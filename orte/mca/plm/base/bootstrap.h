/* What a new daemon reads on its stdin: the secret, its number, and where its parent listens.
 *
 * ssh gives each daemon its own. A scheduler's agent gives all daemons the same stdin, on which the
 * head puts one bootstrap message for each parent, and a daemon waits for the one that lists its
 * node. An agent that has no stdin is given the name of a file on a shared file system.
 *
 * A login script or a wrapper may have read from that stdin first. The daemon then prints
 * BOOTSTRAP_REQUEST, and its agent's parent sends BOOTSTRAP_REPEAT_MARKER and every message again.
 */
#pragma once

#include "orte/net/seal.h"

/* A daemon that cannot reach its parent prints this, with a link_opening_t in hexadecimal to end
 * the line, and then uses its stdin and stdout. */
#define STDIO_LINK_MARKER "[rollcalld: control link follows] "
/* Followed by the signal's name, as a line on the stderr of a daemon that was killed. */
#define DAEMON_KILLED_PREFIX "rollcalld was killed by "
/* The line of a rollcalld that was to reconnect a daemon, and finds none. */
#define DAEMON_GONE "rollcalld is no longer running there"

#define BOOTSTRAP_REQUEST "[rollcalld: no bootstrap message is on stdin]"
/* Its first character occurs only there. */
#define BOOTSTRAP_REPEAT_MARKER "[mpirun: bootstrap messages follow again]"

#define BOOTSTRAP_OPTION "bootstrap"

typedef struct {
    public_key_t key;
    uint8_t nonce[sizeof((handshake_t){0}.child_nonce)];
} link_opening_t;

/* For either end of a link over an agent, which is trusted to join the right two. */
seal_t *link_opening_seal(const link_opening_t *child, public_key_t parent_key, role_t role);

/* For the `count` daemons from `first`. `node_variable` is NULL if it goes to one daemon alone. */
frame_t bootstrap_create(const fleet_t *fleet, const strv_t *endpoints, uint32_t first,
                         uint32_t count, const char *node_variable);
/* The path of a new file that only the user can read, or NULL. Caller frees. */
char *bootstrap_write(const fleet_t *fleet, const strv_t *endpoints, uint32_t daemon,
                      const strv_t *env, problem_t *problem);
/* This process's number, or DAEMON_UNKNOWN if the bootstrap message is for others. */
uint32_t bootstrap_own_number(const bootstrap_t *bootstrap);
