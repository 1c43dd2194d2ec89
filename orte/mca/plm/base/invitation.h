/* What a new daemon reads on its stdin: the secret, its number, and where its parent listens.
 *
 * ssh gives each daemon its own. srun gives all daemons the same stdin, on which the head puts one
 * invitation for each parent, and a daemon waits for the one that lists its node.
 */
#pragma once

#include "orte/oob/fleet.h"
#include "orte/oob/message.h"

/* A daemon that cannot reach its parent prints this line, and then uses its stdin and stdout. */
#define STDIO_LINK_MARKER "[rollcalld: control link follows]"

typedef struct {
    secret_t secret;
    uint32_t daemon; /* DAEMON_UNKNOWN if the invitation is for others */
    strv_t endpoints;
    double dial_seconds;
    bool has_stdio; /* whether its stdin and stdout lead to its parent */
} invitation_t;

/* A frame for the `count` daemons from `first`. */
bytes_t *invitation_create(const fleet_t *fleet, const strv_t *endpoints, uint32_t first,
                           uint32_t count);

/* `node` is this host's name in the fleet, if the launcher tells it. The caller clears `endpoints`.
 */
bool invitation_read(unpacker_t *in, const char *node, invitation_t *invitation,
                     problem_t *problem);
