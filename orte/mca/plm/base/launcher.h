/* Brings up one daemon's children: runs their agents, and welcomes them when they have connected.
 * Later it is the way back for any daemon below that has lost its link. */
#pragma once

#include "orte/mca/plm/base/plm.h"
#include "orte/net/link.h"

typedef struct {
    /* A child has been welcomed. Takes the link. */
    void (*arrived)(void *context, uint32_t daemon, link_t *link);
    /* A daemon anywhere below has reconnected. Takes the link. */
    void (*reconnected)(void *context, uint32_t daemon, link_t *link);
    void (*failed)(void *context, const failure_t *failure);
    /* The launch goes on without some daemons that were to join, so the fleet has more vacancies.
     */
    void (*starts_short)(void *context);
    /* This bootstrap message must reach the head's launcher_pass_on. */
    void (*relay_bootstrap)(void *context, span_t bootstrap);
    /* An agent has said that a daemon which was up is dead, or has itself ended. */
    void (*news)(void *context, uint32_t daemon, bool is_dead, const char *words);
    void (*agent_exited)(void *context);
} launcher_handlers_t;

/* Borrows `fleet`, in which it names the hosts that dial in, and `env`, which the agents get. The
 * handlers are called from the loop. */
launcher_t *launcher_create(loop_t *loop, fleet_t *fleet, uint32_t self, const strv_t *env,
                            const launcher_handlers_t *handlers, void *context);
/* Only as the process ends: agents are left running. */
void launcher_destroy(launcher_t *launcher);

/* These three are for the head. */
void launcher_pass_on(launcher_t *launcher, span_t bootstrap);
/* A daemon anywhere in the tree is up. */
void launcher_note_up(launcher_t *launcher, uint32_t daemon);
/* The variables that every daemon was started with, unless its host changed them. */
const strv_t *launcher_carried_env(const launcher_t *launcher);

/* After the launch, a port that the user has named is left to the ranks. The launcher opens it
 * again only while some daemon is expected. */
void launcher_expect_return(launcher_t *launcher, uint32_t daemon);
void launcher_stop_expecting(launcher_t *launcher, uint32_t daemon);
/* Runs the agent again for an expected daemon, if each daemon has an agent of its own. The result
 * is a link, or the news that the daemon is dead, or nothing. */
void launcher_reconnect(launcher_t *launcher, uint32_t daemon);
/* Ends the agents of a daemon that was lost. */
void launcher_abandon(launcher_t *launcher, uint32_t daemon);
/* Starts no more daemons, and ends the agents that will not end by themselves, or `all` agents. */
void launcher_stop(launcher_t *launcher, bool all);
bool launcher_has_agents(const launcher_t *launcher);
