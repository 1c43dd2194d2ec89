/* When a daemon cannot be started, the launch goes on for a moment, so that the user learns of all
 * the bad hosts from one try. If the plan does without them, it goes on until no other is coming.
 */
#pragma once

#include "orte/head/parts.h"

typedef struct bad_hosts bad_hosts_t;

typedef struct {
    void (*tell)(void *context, const char *line);
    /* The other hosts are up, bad, or too slow to wait for. `tell` has reported every bad host but
     * `first`. */
    void (*settled)(void *context, const failure_t *first);
    /* In place of that: the other hosts are up, and the bad ones have been expelled. */
    callback_fn *left_out;
} bad_hosts_handlers_t;

bad_hosts_t *bad_hosts_create(const head_parts_t *head, const bad_hosts_handlers_t *handlers,
                              void *context);
void bad_hosts_destroy(bad_hosts_t *bad);

void bad_hosts_add(bad_hosts_t *bad, const failure_t *failure);
/* Settles at once, if any host is bad. */
void bad_hosts_hurry(bad_hosts_t *bad);

/* For a job that is placed on a fleet that has left out bad hosts, or daemons that did not join. */

/* False if no host was left out. The failure borrows its detail from the inventory. */
bool bad_hosts_find_first(const head_parts_t *head, failure_t *failure);
/* Names the bad hosts with their reasons. Unless the job `goes_on`, the first is left to be
 * reported as the job's failure. */
void bad_hosts_tell(const head_parts_t *head, connection_t *connection, bool goes_on);
