/* The agents with which the head has a scheduler start every daemon of the fleet at once. */
#pragma once

#include "orte/mca/plm/base/launcher.h"

typedef struct central central_t;

/* Borrows its arguments. Calls the handlers `failed`, `news` and `agent_exited`. */
central_t *central_create(loop_t *loop, const fleet_t *fleet, const plm_module_t *module,
                          const strv_t *env, const launcher_handlers_t *handlers, void *context);
void central_destroy(central_t *central);
void central_run(central_t *central, const uint32_t *daemons, size_t count, const strv_t *argv);
/* Sends the bootstrap message to every agent, including those that start later. */
void central_invite(central_t *central, span_t bootstrap);
void central_note_up(central_t *central, uint32_t daemon);
const strv_t *central_env(const central_t *central);
/* Fails the launch if any daemon is not up. */
void central_report_missing(central_t *central, const char *why);
/* With `at_once`, the agents are not left to end with their daemons. */
void central_stop(central_t *central, bool at_once);
bool central_has_agents(const central_t *central);
