/* Agents that are run for daemons which are up already, but whose links are missing. The rollcalld
 * that such an agent starts hands its stdin and stdout to the daemon, if the daemon still lives. */
#pragma once

#include "orte/mca/plm/base/launcher.h"

typedef struct reconnects reconnects_t;

/* Borrows its arguments. Calls the handlers `reconnected`, `news` and `agent_exited`. */
reconnects_t *reconnects_create(loop_t *loop, const fleet_t *fleet, uint32_t self,
                                const strv_t *env, const launcher_handlers_t *handlers,
                                void *context);
void reconnects_destroy(reconnects_t *reconnects);
/* Earlier agents for that daemon go on trying, unless there are too many. */
void reconnects_run(reconnects_t *reconnects, uint32_t daemon, const strv_t *argv);
/* Ends the agents for a daemon, or for DAEMON_ALL. Agents with a link stay, unless `with_links`. */
void reconnects_stop(reconnects_t *reconnects, uint32_t daemon, bool with_links);
bool reconnects_have_agents(const reconnects_t *reconnects);
