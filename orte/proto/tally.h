/* The tally: the question whether a roll call could show any rank waiting for another. Its answer
 * does not grow with the number of ranks, as that of a roll call does. */
#pragma once

#include "orte/proto/question.h"

typedef struct {
    uint32_t job;
    uint32_t joined; /* ranks that have joined at some time, and may have ended since */
} job_tally_t;

/* A zeroed answer is empty. */
typedef struct {
    job_tally_t *jobs;
    size_t job_count;
    bool has_open_fence;
} tally_t;

extern const question_type_t tally_question;

void tally_add_joined(tally_t *tally, uint32_t job, uint32_t count);
uint32_t tally_joined(const tally_t *tally, uint32_t job);
