/* One host's part of every job, and the daemon's own life: its neighbours, the signals that it
 * gets, and shutting down. The head's process has a daemon too, number 0. */
#pragma once

#include "orte/daemon/parts.h"
#include "orte/daemon/uplink.h"
#include "orte/overlay/reduction.h"

typedef struct daemon daemon_t;

typedef struct {
    /* A sender other than the scheduler has signalled the process to end. If this handler is NULL,
     * the daemon leaves the fleet. */
    void (*terminated)(void *context, int number);
    /* The daemon has shut down, and left nothing behind. The handler must not destroy the
     * daemon. */
    void (*finished)(void *context, int status);
    void *context;
} daemon_handlers_t;

/* Starts launching its children. Borrows the platform and the fleet, and takes the link to its
 * parent, which the head's daemon lacks. */
daemon_t *daemon_create(platform_t *platform, fleet_t *fleet, uint32_t self, link_t *parent,
                        const daemon_handlers_t *handlers);
void daemon_destroy(daemon_t *daemon);

const daemon_parts_t *daemon_parts(const daemon_t *daemon);
launcher_t *daemon_launcher(const daemon_t *daemon);
uplink_t *daemon_uplink(const daemon_t *daemon);

void daemon_ask_head(daemon_t *daemon, const message_t *request, replier_t replier);
/* Ends every job here, and every daemon below. */
void daemon_shut_down(daemon_t *daemon, int status);
