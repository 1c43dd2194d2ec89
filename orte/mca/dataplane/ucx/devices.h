/* Which devices a route uses: those of dataplane_ucx_net_devices, or else those of the site's
 * UCX_NET_DEVICES, or else our own choice. Each function is false if the route has none. It puts
 * the list, or else the reason, in the opening, and any warning too. */
#pragma once

#include "orte/mca/dataplane/base/transport.h"

#define LOOPBACK_DEVICE "lo"

/* Asks no driver, so it cannot hang. */
bool devices_may_have_rdma(opening_t *opening);
bool devices_choose_rdma(const char *site_list, opening_t *opening);
/* `interface` is that of the control link, or NULL. */
bool devices_choose_tcp(const char *site_list, const char *interface, opening_t *opening);

/* Warns that a site's variable is not honoured. */
void devices_note_ignored(opening_t *opening, const char *variable, const char *value);
