/* Ranks that have exited with 0 while they seemed to be in MPI. Such a rank may have finalized, in
 * a message that libpmix has yet to read. So its exit is held back until libpmix has read all that
 * the rank sent, or for a second at most. */
#pragma once

#include "orte/daemon/local_ranks.h"

typedef struct unconfirmed_exits unconfirmed_exits_t;

typedef void exit_confirmed_fn(void *context, uint32_t index, int wait_status);

/* Borrows all. */
unconfirmed_exits_t *unconfirmed_exits_create(loop_t *loop, const pmi_t *pmi,
                                              const local_ranks_t *ranks,
                                              exit_confirmed_fn *confirmed, void *context);
void unconfirmed_exits_destroy(unconfirmed_exits_t *exits);

/* Call it for every exit. An exit that needs no confirming is passed on at once. */
void unconfirmed_exits_take(unconfirmed_exits_t *exits, proc_t proc, uint32_t index,
                            int wait_status);
