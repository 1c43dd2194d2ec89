/* Frames over any byte stream: a socket, or a pair of pipes. Never blocks. Loop thread only. */
#pragma once

#include "orte/oob/message.h"

typedef struct link link_t;

/* Either may destroy the link or change its handlers. */
typedef struct {
    void (*message)(void *context, message_t *message);
    void (*closed)(void *context,
                   const char *why); /* once; the owner must still destroy the link */
} link_handlers_t;

/* Takes the descriptor. The link only writes until link_listen is called. */
link_t *link_create(int fd);
void link_destroy(link_t *link);

/* Reads from `fd`, which it takes, instead of the one that it writes to. Call it first. */
void link_read_from(link_t *link, int fd);

/* Starts reading, or changes who gets the frames and how large their bodies may be. */
void link_listen(link_t *link, size_t limit, const link_handlers_t *handlers, void *context);

void link_send_frame(link_t *link, bytes_t *frame);
/* Finishes and sends a message that goes no further than the other end. A NULL link drops it. */
void link_send(link_t *link, packer_t *message);
/* The same for a message that has no body. */
void link_send_bare(link_t *link, message_type_t type);

/* Delivers whatever has arrived, now. The handlers must not destroy the link meanwhile. */
void link_catch_up(link_t *link);
/* Whether anything has been read since the last call. Those who watch a link ask at each of their
 * own ticks, so that time in suspension counts against nobody. */
bool link_was_heard(link_t *link);
enum { TICKS_PER_TIMEOUT = 10 };

/* Waits a moment for what is queued to be written. For a process that is about to exit. */
void link_flush(link_t *link);

int link_fd(const link_t *link);
