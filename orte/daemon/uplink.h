/* Keeps a daemon attached to the tree. While the parent is missing, the daemon dials all its
 * ancestors, and the nearest ancestor that is not lost admits it. */
#pragma once

#include "orte/platform/platform.h"

typedef struct uplink uplink_t;

typedef enum {
    DETACHED_ALONE,      /* this daemon's children may still find a way to the head */
    DETACHED_FLEET_OVER, /* there is no head to be found */
} detachment_t;

/* Called at most once. The callback must not destroy the uplink. */
typedef void detached_fn(void *context, detachment_t detachment, const char *why);

/* Borrows its arguments. */
uplink_t *uplink_create(platform_t *platform, overlay_t *overlay, detached_fn *detached,
                        void *context);
void uplink_destroy(uplink_t *uplink);
/* Keeps the present link, and never searches for another. */
void uplink_stop(uplink_t *uplink);

/* As in neighbour_handlers_t, for the parent. */
void uplink_note_closed(uplink_t *uplink, link_ending_t ending, const char *why);
void uplink_note_missed(uplink_t *uplink);

/* Whether the daemon is searching, and would take a link through this ancestor's agent. */
bool uplink_wants_offer(const uplink_t *uplink, uint32_t ancestor);
/* Takes a link that an ancestor has made, by running its launch agent again. */
void uplink_offer(uplink_t *uplink, link_t *link);
