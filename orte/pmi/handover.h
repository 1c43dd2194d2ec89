/* Gets the sockets that have passed the gate into libpmix, which has no call for that. */
#pragma once

#include <stdbool.h>

/* Put these two around PMIx_server_init, on the loop thread. False if libpmix did not take the
 * bait, and listens on a port of its own. After true, any call that waits for libpmix's thread may
 * wait for ever: pass a callback. */
void handover_begin(void);
bool handover_end(void);

/* Takes the socket. */
void handover_pass(int fd);
