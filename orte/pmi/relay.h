/* The slow way into libpmix, for when sockets cannot be handed over: copying bytes to its port. */
#pragma once

#include <stdint.h>

/* Takes the socket, and relays both ways until either side closes. Loop thread only. */
void relay_to_port(int fd, uint16_t port);
