/* The modules of a head that all its sessions use. They are made first, and outlive the sessions.
 */
#pragma once

#include "orte/daemon/bulk/sender.h"
#include "orte/head/clients.h"
#include "orte/head/fleet/names.h"
#include "orte/head/fleet/queue.h"
#include "orte/platform/platform.h"

typedef struct head_parts {
    const head_plan_t *plan;
    const fleet_t *fleet;
    loop_t *loop;
    platform_t *platform;
    overlay_t *overlay;
    reducer_t *reducer;
    bulk_t *bulk;
    launcher_t *launcher;
    jobs_t *jobs;
    inventory_t *inventory;
    queue_t *queue;
    names_t *names;
    clients_t *clients;
} head_parts_t;
