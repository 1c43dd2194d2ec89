/* One host's part of every job. The head's process has a daemon too, number 0. Loop thread only. */
#pragma once

#include "orte/mca/plm/base/plm.h"
#include "orte/oob/fleet.h"
#include "orte/oob/router.h"

typedef struct daemon daemon_t;

typedef struct {
    /* A message for the head. Only daemon 0 needs this. */
    void (*for_head)(void *context, message_t *message);
    /* Somebody but the scheduler wants the process to end. Only daemon 0 needs this. */
    void (*terminated)(void *context, int number);
    /* It has shut down, and has left nothing behind. */
    void (*finished)(void *context, int status);
    void *context;
} daemon_hooks_t;

/* Call first in a process that will have a daemon. Returns the environment that its children should
 * get, as it was before the daemon's own settings. */
strv_t daemon_prepare_process(void);

/* Starts launching its children. Borrows the fleet and `env` for good, and takes the link to its
 * parent, which the head's daemon lacks. There is one for each process, and it is never destroyed.
 */
daemon_t *daemon_create(fleet_t *fleet, uint32_t self, link_t *parent, const strv_t *env,
                        const daemon_hooks_t *hooks);

/* Exits without running the libraries' destructors, which are slow and race with their threads. */
_Noreturn void daemon_exit_process(int status);

router_t *daemon_router(const daemon_t *daemon);
launcher_t *daemon_launcher(const daemon_t *daemon);

/* On the launch host, ranks get their mpirun's environment and stdin. Call this before the job's
 * MSG_LAUNCH is sent; it copies both. */
void daemon_bequeath(daemon_t *daemon, uint32_t job, const strv_t *env, int input);

/* Ends every job here, and every daemon below. */
void daemon_shut_down(daemon_t *daemon, int status);
