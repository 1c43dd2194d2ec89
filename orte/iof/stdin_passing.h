/* Hands mpirun's stdin itself to a daemon on the launch host that is not the head's, so that what
 * the rank leaves unread stays unread. The head sends it ahead of each launch that needs it. */
#pragma once

#include "orte/proto/secret.h"

#define STDIN_LABEL "stdin"

/* False if that daemon is out of reach, as in a container of its own. */
bool stdin_send(const token_t *launch, int input);
/* A listening socket, or -1. */
int stdin_listen(const token_t *launch);
/* The descriptor that was sent first, or -1. */
int stdin_receive(int listener);
