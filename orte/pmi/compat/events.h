/* Runs libpmix's events on our loop, which spares every fence two switches of thread on each host.
 *
 * Needed by: libpmix 4.2 to 6.1. Their public PMIX_EXTERNAL_PROGRESS keeps them from starting a
 * thread. But they ignore PMIX_EVENT_BASE, and PMIx_Progress blocks and has no descriptor to wait
 * on. So the first event base that libpmix makes is ours.
 *
 * Test: core.libpmix_is_hosted_as_expected
 */
#pragma once

#include "opal/util/loop.h"

/* Before PMIx_server_init. If it succeeds, that must be given PMIX_EXTERNAL_PROGRESS. */
bool events_share_loop(loop_t *loop);

/* To be set round a call that waits for an event of its own, such as PMIx_server_init. */
void events_run_at_once(bool at_once);
