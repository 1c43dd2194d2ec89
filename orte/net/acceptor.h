/* Accepts connections on a listening socket, and rests rather than spin when descriptors run out.
 */
#pragma once

#include "opal/util/loop.h"

typedef struct acceptor acceptor_t;

/* Gets a non-blocking socket, and owns it. It must not destroy the acceptor. */
typedef void accepted_fn(void *context, int fd);

/* Takes the listening socket, which must be non-blocking. */
acceptor_t *acceptor_create(loop_t *loop, int fd, accepted_fn *accepted, void *context);
void acceptor_destroy(acceptor_t *acceptor);
