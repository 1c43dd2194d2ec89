/* Puts the ranks that have failed in the likeliest order of cause and effect.
 *
 * The order of their exits says little: a rank that raises an exception closes its connections
 * while it cleans up, so its peers often exit first, and it is then ended by us. Its stderr is
 * better evidence. All times are those of arrival at the head, so the hosts' clocks play no part.
 */
#pragma once

#include "orte/head/session/stderr_notes.h"

typedef struct {
    failure_t failure;
    uint32_t job_number;
    double time;
    bool is_late;        /* the rank had been told to end, so it may only have obeyed */
    error_text_t report; /* set by blame_order */
} failed_rank_t;

/* Zero is empty. */
typedef struct {
    failed_rank_t *items;
    size_t count;
} failed_ranks_t;

/* Copies the failure. */
void failed_ranks_add(failed_ranks_t *ranks, failed_rank_t rank);
void failed_ranks_clear(failed_ranks_t *ranks);

/* `exits` are in order of arrival, and the first is the one that has ended the job. The result
 * starts with the likeliest cause. It lacks the late ranks that had reported no error, and has a
 * FAILURE_ERROR for each rank that had reported one but did not get to exit. */
failed_ranks_t blame_order(const failed_ranks_t *exits, const stderr_notes_t *notes);

/* Names all but the cause, or is empty if there are none. */
phrase_t blame_describe_others(const failed_ranks_t *order, const failure_t *cause,
                               const fleet_t *fleet);
