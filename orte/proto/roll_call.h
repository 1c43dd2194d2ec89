/* The roll call: the question about every host's ranks and fences. */
#pragma once

#include "orte/job/job.h"
#include "orte/proto/envelope.h"
#include "orte/proto/question.h"

typedef struct {
    bool with_usage; /* which takes a moment to measure */
} roll_call_t;

typedef enum {
    RANK_UNKNOWN,
    RANK_STARTED,
    RANK_JOINED,
    RANK_FINALIZED,
    RANK_ENDED,
    RANK_STATES
} rank_state_t;

/* From the least telling to the most. */
typedef enum {
    ACTIVITY_UNKNOWN,
    ACTIVITY_SLEEPING,
    ACTIVITY_RUNNING,
    ACTIVITY_STOPPED,
    ACTIVITY_DISK_WAIT,
    ACTIVITIES
} activity_t;

typedef struct {
    activity_t activity;
    double cpu_seconds;
    uint32_t cpu_percent; /* of one CPU, just now */
    uint64_t rss_kb;
} usage_t;

typedef struct {
    proc_t proc;
    uint32_t pid;
    rank_state_t state;
    bool has_joined;
    int wait_status;
    bool is_finalizing; /* not on the wire: only a stack shows it */
    usage_t usage;
} rank_report_t;

/* The daemons that have begun exactly `started` of a group's collectives. */
typedef struct {
    grpcomm_group_t group;
    uint64_t started;
    uint32_t *daemons;
    size_t daemon_count;
} group_report_t;

/* A fence that all the participants on some host have entered, and that has not ended there. */
typedef struct {
    grpcomm_group_t group;
    uint64_t sequence;
    char *purpose;
    proc_t *procs;
    size_t proc_count;
    uint32_t *awaited; /* daemons that its algorithm expects to hear from */
    size_t awaited_count;
} fence_report_t;

/* Something that ranks wait in, and that only other ranks on their own host can end or bring on to
 * a fence. */
typedef struct {
    uint32_t job;
    char *purpose;
    uint32_t *missing; /* ranks */
    size_t missing_count;
    bool is_certain; /* all of those are waited for, and not just any one */
} local_wait_t;

/* The daemons on which a job's ranks cannot start until a path answers. */
typedef struct {
    uint32_t job;
    char *path;
    uint32_t *daemons;
    size_t daemon_count;
} stuck_report_t;

/* A zeroed answer is empty. */
typedef struct {
    rank_report_t *ranks;
    size_t rank_count;
    group_report_t *groups;
    size_t group_count;
    fence_report_t *fences;
    size_t fence_count;
    local_wait_t *local_waits;
    size_t local_wait_count;
    stuck_report_t *stuck;
    size_t stuck_count;
} roll_answer_t;

extern const question_type_t roll_call_question;
