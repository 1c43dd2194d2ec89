/* A daemon's links to its parent and its children, and the heartbeats on them. */
#pragma once

#include "orte/net/link.h"

typedef struct neighbours neighbours_t;

typedef struct {
    /* False if it is damaged. */
    bool (*frame)(void *context, uint32_t neighbour, frame_t frame);
    /* Its link is gone. It stays a neighbour until it is dropped. */
    void (*closed)(void *context, uint32_t neighbour, const char *why);
    /* Nothing has come from it for the heartbeat timeout. Repeats for as long as that lasts. */
    void (*silent)(void *context, uint32_t neighbour);
} neighbour_handlers_t;

/* A timeout of 0 turns heartbeats off. */
neighbours_t *neighbours_create(loop_t *loop, double heartbeat_timeout,
                                const neighbour_handlers_t *handlers, void *context);
void neighbours_destroy(neighbours_t *all);

/* Takes the link, in place of any other to that daemon. */
void neighbours_add(neighbours_t *all, uint32_t daemon, link_t *link);
void neighbours_drop(neighbours_t *all, uint32_t daemon);
/* NULL unless it is a neighbour and has a link. */
link_t *neighbours_link(const neighbours_t *all, uint32_t daemon);
/* Those with higher numbers than `self`, which are its children. The caller frees the array. */
uint32_t *neighbours_below(const neighbours_t *all, uint32_t self, size_t *count);

bool neighbours_is_silent(const neighbours_t *all, uint32_t daemon);
/* Starts counting everybody's silence afresh. */
void neighbours_forgive(neighbours_t *all);
