/* A daemon's links to its parent and its children, and the heartbeats on them. A neighbour may be
 * without a link, for as long as it is expected to reconnect. */
#pragma once

#include "orte/net/link.h"

typedef struct neighbours neighbours_t;

typedef struct {
    /* False if the frame is damaged. */
    bool (*frame)(void *context, uint32_t neighbour, frame_t frame);
    /* The link has ended. The daemon stays a neighbour until it is dropped. */
    void (*closed)(void *context, uint32_t neighbour, link_ending_t ending, const char *why);
    /* Called at every tick while the neighbour is missing. */
    void (*missed)(void *context, uint32_t neighbour);
    /* A link that had stalled has been heard again. The handler must drop no neighbour. */
    void (*back)(void *context, uint32_t neighbour);
} neighbour_handlers_t;

/* Borrows the params. */
neighbours_t *neighbours_create(loop_t *loop, const fleet_params_t *params,
                                const neighbour_handlers_t *handlers, void *context);
void neighbours_destroy(neighbours_t *all);
double neighbours_tick_seconds(const neighbours_t *all);

/* Takes the link, in place of any other to that daemon. */
void neighbours_add(neighbours_t *all, uint32_t daemon, link_t *link);
/* Adds a neighbour without a link, unless the daemon is a neighbour already. */
void neighbours_expect(neighbours_t *all, uint32_t daemon);
/* Breaks the link, as link_abort does. The daemon stays a neighbour. */
void neighbours_disconnect(neighbours_t *all, uint32_t daemon);
void neighbours_drop(neighbours_t *all, uint32_t daemon);
bool neighbours_has(const neighbours_t *all, uint32_t daemon);
/* NULL unless the daemon is a neighbour and has a link. */
link_t *neighbours_link(const neighbours_t *all, uint32_t daemon);
/* The children: the neighbours with numbers above `self`. The caller frees the array. */
uint32_t *neighbours_below(const neighbours_t *all, uint32_t self, size_t *count);

/* The number of ticks since the neighbour was last heard. */
uint32_t neighbours_silence(const neighbours_t *all, uint32_t daemon);
/* Whether the neighbour has no link, or a link that has stalled. */
bool neighbours_is_missing(const neighbours_t *all, uint32_t daemon);
/* Resets every neighbour's silence. */
void neighbours_forgive(neighbours_t *all);
