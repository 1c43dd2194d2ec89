/* Keeps strangers from UCX's TCP ports. UCX parses whatever an accepted socket brings, without
 * authentication, and bad bytes crash it.
 *
 * So UCX's own call of accept is redirected, and gives it only the sockets that come from a peer's
 * address. A socket filter could be attached only after UCX has begun to accept, and would hold too
 * few addresses for a large job.
 */
#pragma once

#include "opal/util/wire.h"

/* Call it before UCX listens. False if this UCX accepts in some other way. */
bool listener_guard(void);

/* All that this host's connections may come from, for its peers to allow. Any thread. */
void listener_pack_own_addresses(packer_t *out, bool with_loopback);
void listener_allow(span_t addresses);
