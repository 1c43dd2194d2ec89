/* The modules of a daemon that its features, and its other modules, use. */
#pragma once

#include "orte/daemon/bulk/bulk.h"
#include "orte/daemon/fences.h"
#include "orte/overlay/reduction.h"

typedef struct daemon_parts {
    platform_t *platform;
    fleet_t *fleet;
    uint32_t self;
    loop_t *loop;
    overlay_t *overlay;
    reducer_t *reducer;
    signals_t *signals;
    watch_t *settled; /* to be triggered when something has ended that an exit may wait for */
    /* services.c makes the rest. */
    pmi_t *pmi;
    job_table_t *jobs;
    dataplane_t *plane;
    collectives_t *collectives;
    fences_t *fences;
    bulk_t *bulk;
} daemon_parts_t;
