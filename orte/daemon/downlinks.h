/* A daemon's children in the tree: those that it has launched, and those that it has adopted from a
 * lost child. Admits a child that reconnects, and reports a child that is dead or stays away. */
#pragma once

#include "orte/platform/platform.h"

typedef struct downlinks downlinks_t;

/* Starts launching the children. Borrows its arguments. `changed` is called when a child or an
 * agent has gone. */
downlinks_t *downlinks_create(platform_t *platform, overlay_t *overlay, callback_fn *changed,
                              void *context);
void downlinks_destroy(downlinks_t *downlinks);
launcher_t *downlinks_launcher(const downlinks_t *downlinks);

/* As in neighbour_handlers_t, for a child. */
void downlinks_note_closed(downlinks_t *downlinks, uint32_t child, link_ending_t ending,
                           const char *why);
void downlinks_note_missed(downlinks_t *downlinks, uint32_t child);
void downlinks_note_back(downlinks_t *downlinks, uint32_t child);

/* The children have been told to exit, so a link that ends is no longer a failure. */
void downlinks_dismiss(downlinks_t *downlinks);
/* This daemon is exiting alone, and its children are to find another parent. */
void downlinks_release(downlinks_t *downlinks);
/* After downlinks_dismiss or downlinks_release: stops waiting for the children, and ends dismissed
 * children's agents. */
void downlinks_force(downlinks_t *downlinks);
/* Whether no child and no agent is left to wait for. */
bool downlinks_are_gone(const downlinks_t *downlinks);
