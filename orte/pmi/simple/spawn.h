/* One client's spawn, from its commands to the head. It is parsed away from the loop, since an info
 * key may name a file of further keys. */
#pragma once

#include "orte/pmi/simple/space.h"
#include "orte/pmi/simple/spawn_fields.h"

/* Keeps a command's fields for spawn_start. */
void spawn_add(client_t *client, const strv_t *command);
/* Takes the request, and uses up the commands, of which there must be some. Before the request is
 * finished, its command gains the field "wanted": the number of ranks that were asked for. */
void spawn_start(request_t *request, const spawn_names_t *names);
void spawn_abandon(client_t *client);
