/* Messages between two ends, in order, whatever carries them. Never blocks. */
#pragma once

#include "opal/util/loop.h"
#include "orte/net/seal.h"

typedef struct link link_t;

typedef enum {
    LINK_CLOSED,  /* by the other end, as happens when its process ends */
    LINK_BROKEN,  /* on the way: the other end may well live */
    LINK_DAMAGED, /* it has sent what cannot be decoded, and would do so again */
} link_ending_t;

/* Any of them may destroy the link or change its handlers. */
typedef struct {
    void (*message)(void *context, message_t *message);
    void (*closed)(void *context,
                   const char *why); /* once; the owner must still destroy the link */
    /* If it is set, it gets the frames undecoded, in place of `message`. False if one is damaged.
     */
    bool (*frame)(void *context, frame_t frame);
} link_handlers_t;

/* Starts reading, or changes who gets the messages and how large they may be. Until then the link
 * only writes. */
void link_listen(link_t *link, size_t limit, const link_handlers_t *handlers, void *context);
/* For messages that name daemons. */
void link_set_fleet_size(link_t *link, uint32_t hosts);
/* Takes the seal, for all frames from now on. */
void link_seal(link_t *link, seal_t *seal, bool was_dialled);
/* Over TCP, unlike one that a launch agent carries. */
bool link_was_dialled(const link_t *link);
/* NULL if it has none. */
seal_t *link_seal_of(const link_t *link);
/* For the `closed` handler. */
link_ending_t link_ending(const link_t *link);
void link_destroy(link_t *link);
/* The same, but the other end finds it broken, and so does not take this process for dead. */
void link_abort(link_t *link);

/* A NULL link drops it. */
void link_send(link_t *link, const message_t *message);
void link_send_frame(link_t *link, frame_t frame);

/* Delivers whatever has arrived, now. The handlers must not destroy the link meanwhile. */
void link_catch_up(link_t *link);
/* Waits a moment for what is queued to be written. For a process that is about to exit. */
void link_flush(link_t *link);
/* The bytes that it has been given, and has not yet written. */
size_t link_backlog(const link_t *link);
/* Its socket, or -1 if it has none. */
int link_fd(const link_t *link);

/* Whether anything has been read since the last call. Those who watch a link ask at each of their
 * own ticks, so that time in suspension counts against nobody. */
bool link_was_heard(link_t *link);
enum { TICKS_PER_TIMEOUT = 20 };

/* The rest is for what carries a link: stream.c, or a simulated network. */

typedef struct {
    void (*start_reading)(void *carrier);
    void (*send)(void *carrier, frame_t frame);
    void (*destroy)(void *carrier, link_ending_t ending); /* as the other end is to see it */
    /* These may be NULL. */
    void (*catch_up)(void *carrier);
    void (*flush)(void *carrier);
    size_t (*backlog)(const void *carrier);
} link_carrier_t;

link_t *link_create(const link_carrier_t *methods, void *carrier, int fd);
size_t link_limit(const link_t *link);
void link_note_bytes(link_t *link);
/* False if the link has been closed or destroyed, and its carrier must not be touched. */
bool link_deliver(link_t *link, frame_t frame);
void link_deliver_end(link_t *link, link_ending_t ending, const char *why);
#define NOT_OUR_PROTOCOL "it sent something that is not this version's protocol"
