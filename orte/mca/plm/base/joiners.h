/* Daemons that somebody else started wait here until all are there. They are then numbered in the
 * order of their host names, so that ranks do not depend on who came first. Each latecomer
 * gets the next of the fleet's vacancies at once. */
#pragma once

#include "orte/net/link.h"
#include "orte/proto/fleet.h"

typedef struct joiners joiners_t;

/* Takes the link. */
typedef void numbered_fn(void *context, uint32_t daemon, link_t *link);

/* Names the fleet's hosts once it is full. */
joiners_t *joiners_create(loop_t *loop, fleet_t *fleet, numbered_fn *numbered, void *context);
void joiners_destroy(joiners_t *joiners);

/* Takes the link. The fleet must have a number left. */
void joiners_add(joiners_t *joiners, const char *host_name, link_t *link);
/* Numbers the daemons that are there, and makes vacancies of the rest. False if none is there. */
bool joiners_start_short(joiners_t *joiners);
/* Frees the daemon's name for a latecomer. */
void joiners_note_loss(joiners_t *joiners, uint32_t daemon);

/* "2 of 4 daemons (n[1-2]) joined". Caller frees. */
char *joiners_describe(const joiners_t *joiners);
