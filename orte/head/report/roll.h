/* The roll call: every daemon says how its ranks are and which fences it has begun. Who is missing
 * is worked out from that, so it does not depend on the collective algorithm. */
#pragma once

#include "orte/head/fleet/jobs.h"
#include "orte/overlay/reduction.h"

/* Calls back when every daemon has answered, or has had its time. */
void roll_call(reducer_t *reducer, bool with_usage, answer_fn *answered, void *context);

typedef struct {
    const fleet_t *fleet;
    const jobs_t *jobs;
    roll_answer_t *answer;
} roll_t;

/* Sorts the answer, and borrows all. */
roll_t roll_read(const fleet_t *fleet, const jobs_t *jobs, roll_answer_t *answer);
/* RANK_UNKNOWN if its daemon has not answered. */
rank_report_t roll_find_rank(const roll_t *roll, proc_t proc);

typedef struct {
    struct stuck_path {
        const char *path;
        idset_t daemons;
    } * items;
    size_t count;
} stuck_paths_t;

/* The paths that a job is stuck on. `job` is NULL for a queued job. The caller frees the items, and
 * their sets. */
stuck_paths_t roll_list_stuck(const roll_t *roll, const owner_t *owner, const running_job_t *job);

/* Something that ranks are waiting in. */
typedef struct {
    const char *purpose;
    proc_t *missing; /* sorted; empty if all ranks have entered */
    size_t missing_count;
    bool certain;    /* all of `missing` are missing, not just some on each host */
    idset_t awaited; /* daemons whose messages have not come */
    bool outlived;   /* a participating job has ended */
} wait_t;

/* What a roll says about one job. The findings borrow from the roll. */
typedef struct {
    const running_job_t *job;
    rank_report_t *ranks; /* by rank */
    uint32_t size;
    bool awaits_joining; /* one of its ranks has joined, or a rank has spawned it */
    wait_t *waits;
    size_t wait_count;
} findings_t;

findings_t roll_examine(const roll_t *roll, const running_job_t *job);
void findings_clear(findings_t *findings);
size_t findings_count(const findings_t *findings, rank_state_t state);
idset_t findings_list(const findings_t *findings, rank_state_t state);
/* What the ranks are waiting for, such as "rank 2 on n3". */
phrase_t wait_describe(const roll_t *roll, const wait_t *wait);
