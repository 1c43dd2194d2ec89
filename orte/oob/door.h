/* A parent's control port. Callers that do not prove the secret get nowhere and hold nothing up. */
#pragma once

#include "orte/oob/link.h"
#include "orte/oob/secret.h"

typedef struct door door_t;

typedef struct {
    /* Whether a caller that claims this number is worth a challenge. */
    bool (*expects)(void *context, uint32_t daemon);
    /* Takes the link. May close the door. */
    void (*admitted)(void *context, uint32_t daemon, const char *host_name, link_t *link);
} door_handlers_t;

/* Takes the listening socket; borrows the secret. */
door_t *door_open(int fd, const secret_t *secret, const door_handlers_t *handlers, void *context);
void door_close(door_t *door);
