/* A head's jobs in words, for `rollcall` and for --timeout. */
#pragma once

#include "orte/head/parts.h"

/* Sorts the answer. Caller frees. */
char *status_as_text(const head_parts_t *head, answer_t *answer, const inquiry_t *inquiry);

const char *rank_state_name(rank_state_t state);
const char *activity_name(activity_t activity);

static inline bool inquiry_is_about(const inquiry_t *inquiry, const owner_t *owner)
{
    return inquiry->session == 0 || inquiry->session == owner->session;
}

static inline double owner_age(const head_parts_t *head, const owner_t *owner)
{
    return loop_now(head->loop) - owner->submission->began;
}
