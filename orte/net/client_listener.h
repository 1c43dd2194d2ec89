/* The listening side of a rendezvous: admits the user's own commands. Loop thread only. */
#pragma once

#include "orte/net/link.h"
#include "orte/net/rendezvous.h"

typedef struct client_listener client_listener_t;

/* Takes the link, and the client's stdin, stdout and stderr. */
typedef void client_fn(void *context, link_t *link, int fds[RENDEZVOUS_FDS]);

/* It lasts as long as the process. */
client_listener_t *client_listener_create(loop_t *loop, const char *label, const token_t *launch,
                                          client_fn *admitted, void *context);

/* Stops listening; clients that have been admitted stay. */
void client_listener_close(client_listener_t *listener);
