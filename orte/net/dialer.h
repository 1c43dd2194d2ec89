/* A child's side of the handshake: dials all its parent's endpoints at once, and keeps the first
 * that proves the secret. */
#pragma once

#include "orte/net/link.h"
#include "orte/proto/secret.h"

typedef struct dialer dialer_t;

typedef struct {
    const strv_t *endpoints;
    const secret_t *secret; /* borrowed until the end */
    uint32_t daemon;
    bool is_reconnecting;
    double seconds;
} dial_options_t;

typedef struct {
    link_t *link;        /* sealed, and the callback's to destroy; or NULL, and then: */
    bool is_port_closed; /* at the first endpoint */
    /* STATUS_REFUSED if something answered with another secret or version, so that trying again
     * will not help. */
    problem_t problem;
} dial_result_t;

typedef void dialed_fn(void *context, const dial_result_t *result);

/* Calls back once, from the loop, and is then gone. A name among the endpoints is resolved first,
 * which blocks, so a daemon that is reconnecting skips names. */
dialer_t *dial(loop_t *loop, const dial_options_t *request, dialed_fn *dialed, void *context);
void dial_cancel(dialer_t *dialer);
