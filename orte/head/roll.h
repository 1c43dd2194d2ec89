/* The roll call: every daemon says how its ranks are and which fences it has begun, and from that
 * the head works out who is missing. It does not depend on the collective algorithm. */
#pragma once

#include "orte/head/state.h"

/* The roll is freed when the callback returns. */
typedef void roll_fn(head_t *head, const roll_t *roll, void *context);

/* Calls back when every daemon has answered, or has had its time. `stacks_of` is a job, or 0. */
void roll_call(head_t *head, uint32_t stacks_of, roll_fn *callback, void *context);
void rolls_take_answer(head_t *head, uint32_t daemon, unpacker_t *in);
void rolls_excuse(head_t *head, uint32_t daemon);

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
