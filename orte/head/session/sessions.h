/* All of a head's sessions. This starts one for each mpirun, and deals with what holds for all of
 * them: the scheduler's signals, and the end of the allocation. */
#pragma once

#include "orte/head/parts.h"

typedef struct sessions sessions_t;

/* `stop` is called when the fleet must stop. */
sessions_t *sessions_create(const head_parts_t *head, failure_fn *stop, void *context);
/* Call it after clients_destroy, which destroys each client's session. */
void sessions_destroy(sessions_t *sessions);

/* Ends all sessions, as the fleet is stopping. */
void sessions_stop(sessions_t *sessions, const failure_t *why);
/* Of the session that has finished last; 0 if none has. */
int sessions_last_status(const sessions_t *sessions);
