/* The control link over a launch agent's stdin and stdout, for hosts that TCP does not reach. */
#pragma once

#include "orte/net/link.h"

/* Tells the parent that frames follow. Takes the descriptors. */
link_t *stdio_link_open(loop_t *loop, int in, int out, public_key_t parent_key);

/* Hands this process's stdin and stdout to the daemon that the bootstrap message names, and waits
 * until that declines them or exits, so that the agent stays; or until the agent has gone. Returns
 * an exit status. */
int stdio_link_lend(const message_t *bootstrap);

/* Of the socket where a daemon listens for commands on its host. Caller frees. */
char *daemon_socket_label(uint32_t daemon);
