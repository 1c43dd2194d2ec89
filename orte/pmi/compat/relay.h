/* The slow way into libpmix, by its public means alone: copying each client's bytes to its own
 * port.
 *
 * Needed by: none of libpmix 4.2 to 6.1. It is for one whose imports cannot be redirected, and for
 * the parameter pmi_relay_sockets. Test: core.sockets_can_be_relayed_to_libpmix
 */
#pragma once

#include "opal/util/loop.h"

/* Takes the socket, and relays both ways until either side closes. */
void relay_to_port(loop_t *loop, int fd, uint16_t port);
