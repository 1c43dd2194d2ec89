/* A head's jobs in words, for `rollcall` and for --timeout. */
#pragma once

#include "orte/head/parts.h"
#include "orte/head/report/roll.h"

/* What has been found out for one inquiry. */
typedef struct report {
    const head_parts_t *head;
    inquiry_t inquiry;
    roll_t roll;
    features_t features; /* the states of their report hooks */
} report_t;

/* Caller frees. */
char *status_as_text(const report_t *report);

/* A rank is "not joined" only if it is awaited, as a program without MPI never joins. */
const char *rank_state_name(const findings_t *findings, rank_state_t state);
const char *activity_name(activity_t activity);

static inline bool inquiry_is_about(const inquiry_t *inquiry, const owner_t *owner)
{
    return inquiry->session == 0 || inquiry->session == owner->session;
}

static inline double owner_age(const head_parts_t *head, const owner_t *owner)
{
    return loop_now(head->loop) - owner->submission->began;
}
