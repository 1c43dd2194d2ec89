/* plm: how daemons start. A component only works out the commands; the launcher runs them. */
#pragma once

#include "orte/oob/fleet.h"
#include "orte/oob/link.h"

typedef struct launcher launcher_t;

typedef struct {
    plm_style_t style;
    /* Whether it suits this environment when nobody has named it. NULL for always. */
    bool (*is_usable)(void);
    /* Calls launcher_run or launcher_fail, now or later. PLM_TREE: for one child, at each attempt.
     * PLM_CENTRAL: once, at the head, with DAEMON_ALL. */
    void (*start)(launcher_t *launcher, const fleet_t *fleet, const strv_t *env, uint32_t daemon);
    /* The rest is for PLM_CENTRAL. */
    const char *agent; /* the program that it runs */
    /* Whether its agents get this variable of `env`, and so bring it to every daemon. */
    bool (*passes_on)(const strv_t *env, const char *entry);

    /* Whether a line from an agent says that a daemon has died. */
    bool (*reports_death)(const char *line);
} plm_module_t;

/* Runs an agent for one child; or for any number of daemons, if PLM_CENTRAL. */
void launcher_run(launcher_t *launcher, uint32_t daemon, const strv_t *argv);
void launcher_run_central(launcher_t *launcher, const uint32_t *daemons, size_t count,
                          const strv_t *argv);
void launcher_fail(launcher_t *launcher, uint32_t daemon, const problem_t *problem);

/* The rest is for the daemon. */

typedef struct {
    /* A child has been welcomed. Takes the link. */
    void (*arrived)(void *context, uint32_t daemon, link_t *link);
    /* A daemon, or with DAEMON_ALL the launch, will not come up. With DAEMON_UNKNOWN, one has died.
     */
    void (*failed)(void *context, uint32_t daemon, const problem_t *problem);
    /* This invitation must reach the head's launcher_pass_on. */
    void (*invites)(void *context, bytes_t *invitation);
    /* An agent has exited. */
    void (*agent_left)(void *context);
} launcher_handlers_t;

/* Brings up this daemon's children. It borrows `fleet`, where it names the hosts that dial in, and
 * `env`, which agents get. The handlers are called from the loop. */
launcher_t *launcher_create(fleet_t *fleet, uint32_t self, const strv_t *env,
                            const launcher_handlers_t *handlers, void *context);
void launcher_pass_on(launcher_t *launcher, bytes_t *invitation);

/* At the head: a daemon anywhere in the tree is up. */
void launcher_note_up(launcher_t *launcher, uint32_t daemon);
/* At the head: the variables that every daemon was started with, unless its host changed them. */
const strv_t *launcher_carried_env(const launcher_t *launcher);

/* Ends the agent of a child that was lost. */
void launcher_abandon(launcher_t *launcher, uint32_t daemon);
/* Starts no more, and ends the agents that will not end by themselves; with `all`, every one. */
void launcher_stop(launcher_t *launcher, bool all);
bool launcher_has_agents(const launcher_t *launcher);
