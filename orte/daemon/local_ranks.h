/* One job's ranks on this host: how far each has got, and which signals it needs. Ranks that end
 * badly are reported to the head, which decides what follows. */
#pragma once

#include "orte/daemon/signals.h"
#include "orte/platform/tasks.h"

typedef struct local_ranks local_ranks_t;

/* Borrows all. Functions that take the tasks must not be called after the tasks have gone. */
local_ranks_t *local_ranks_create(overlay_t *overlay, const job_t *job);
void local_ranks_destroy(local_ranks_t *ranks);

/* Starts a few more ranks, unless one has failed to start. True when all have started their
 * programs. */
bool local_ranks_start_some(local_ranks_t *ranks, tasks_t *tasks);
/* For the tasks' `started`. */
void local_ranks_take_start(local_ranks_t *ranks, uint32_t index, const problem_t *problem);
/* Whether any rank has started its program, or has failed to. */
bool local_ranks_have_tried(const local_ranks_t *ranks);
/* Ranks that are still starting count too. */
uint32_t local_ranks_running(const local_ranks_t *ranks);

/* For joining, finalizing and aborting. True if the rank has joined for the first time. */
bool local_ranks_take_event(local_ranks_t *ranks, const rank_event_t *event);
void local_ranks_take_exit(local_ranks_t *ranks, const tasks_t *tasks, uint32_t index,
                           int wait_status);

void local_ranks_signal(local_ranks_t *ranks, tasks_t *tasks, int number);
/* From now on, no exit of a rank is a failure. `had_term` says that the ranks have had SIGTERM as a
 * warning signal. */
void local_ranks_end(local_ranks_t *ranks, tasks_t *tasks, ending_t ending,
                     const signals_t *signals, bool had_term);
/* Tells the head which ranks have outlasted their grace time. */
void local_ranks_report_stubborn(const local_ranks_t *ranks, const tasks_t *tasks);

bool local_ranks_any_was_killed(const local_ranks_t *ranks);
bool local_ranks_any_is_unfinalized(const local_ranks_t *ranks);
/* RANK_UNKNOWN for a rank that is not on this host. */
rank_report_t local_ranks_describe(const local_ranks_t *ranks, uint32_t rank);
