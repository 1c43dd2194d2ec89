/* A parent's control port. Peers that do not prove the secret get nowhere and hold nothing up. */
#pragma once

#include "opal/util/problem.h"
#include "orte/net/link.h"
#include "orte/proto/secret.h"

typedef struct listener listener_t;

typedef struct {
    /* Whether a peer that claims this number is worth a challenge. */
    bool (*expects)(void *context, const handshake_t *claim);
    /* Takes the link, which is sealed. May close the listener. */
    void (*admitted)(void *context, const handshake_t *claim, const char *host_name, link_t *link);
} listener_handlers_t;

/* Listens as network_listen does, or returns NULL. Borrows the fleet. */
listener_t *listener_create(loop_t *loop, uint16_t port, strv_t *endpoints, const fleet_t *fleet,
                            const listener_handlers_t *handlers, void *context, problem_t *problem);
void listener_destroy(listener_t *listener);
