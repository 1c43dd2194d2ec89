/* Who is missing, worked out from a roll. It does not depend on the collective algorithm. */
#pragma once

#include "orte/head/roll.h"

/* Something that ranks are waiting in. */
typedef struct {
    const char *purpose;
    proc_t *missing; /* in order; empty if all have entered it */
    size_t missing_count;
    bool certain;      /* all of those are missing, and not just some on each host */
    uint32_t *awaited; /* daemons that its messages have not come from */
    size_t awaited_count;
    bool outlived; /* a job that takes part in it has ended */
} wait_t;

/* What a roll says about one job. It borrows from the roll. */
typedef struct {
    const head_job_t *job;
    rank_report_t *ranks; /* by rank */
    wait_t *waits;
    size_t wait_count;
} findings_t;

findings_t roll_examine(const roll_t *roll, const head_job_t *job);
void findings_clear(findings_t *findings);

size_t findings_count(const findings_t *findings, rank_state_t state);
/* As job_describe_ranks does. Caller frees. */
char *findings_describe(const findings_t *findings, rank_state_t state);

/* "rank 2 on n3". Caller frees. */
char *wait_describe(const head_t *head, const wait_t *wait);

/* RANK_UNKNOWN if its daemon has not answered. */
rank_report_t roll_find_rank(const roll_t *roll, proc_t proc);
