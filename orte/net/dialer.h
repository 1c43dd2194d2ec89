/* A child's side of the handshake: dials all its parent's endpoints at once, and keeps the first
 * that proves the secret. */
#pragma once

#include "orte/net/link.h"
#include "orte/proto/secret.h"

/* Gets the link and owns it, or gets NULL and a problem. That is STATUS_REFUSED if something
 * answered with another secret or version, so that trying again will not help. */
typedef void dialed_fn(void *context, link_t *link, const problem_t *problem);

/* Calls back once, from the loop. A name among the endpoints is resolved first, which blocks, so
 * this is for a process that has nothing else to do yet. The secret is borrowed. */
void dial(loop_t *loop, const strv_t *endpoints, const secret_t *secret, uint32_t daemon,
          double seconds, dialed_fn *dialed, void *context);
