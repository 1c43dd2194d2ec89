/* The listening side of a rendezvous: admits the user's own commands. Loop thread only. */
#pragma once

#include "orte/oob/link.h"
#include "orte/oob/rendezvous.h"

typedef struct reception reception_t;

/* Takes the link, and the client's stdin, stdout and stderr. */
typedef void client_fn(void *context, link_t *link, int fds[RENDEZVOUS_FDS]);

/* It lasts as long as the process. */
reception_t *reception_open(const char *label, const token_t *launch, client_fn *admitted,
                            void *context);

/* Stops listening; clients that have been admitted stay. */
void reception_close(reception_t *reception);
