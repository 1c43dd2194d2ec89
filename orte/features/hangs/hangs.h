/* --hang-timeout and --report-hang. When a job has been silent for a while, the head has every host
 * watch its ranks for the whole time, with rollcall-watch. The first sign of progress anywhere ends
 * the watch on all hosts. Only a watch that runs its course everywhere shows a hang. */
#pragma once

#include "orte/proto/message.h"
#include "orte/runtime/features.h"

extern const feature_t hangs_feature;

/* What a watch has shown of a rank. The later ones are the likelier culprits. */
typedef enum {
    FINDING_PROGRESS,
    FINDING_WAITS, /* for other ranks */
    FINDING_UNWATCHED,
    FINDING_ON_GPU,
    FINDING_UNREADABLE,
    FINDING_POLLS,
    FINDING_READS_STDIN,
    FINDING_WRITES,
    FINDING_BLOCKED,
    FINDING_NOT_STARTED,
    FINDING_DISK_WAIT,
    FINDING_STOPPED,
    FINDINGS
} finding_t;

/* A healthy rank could look so too. */
static inline bool finding_leaves_doubt(finding_t finding)
{
    return finding != FINDING_WAITS && finding != FINDING_BLOCKED && finding != FINDING_STOPPED;
}

typedef struct {
    uint32_t rank;
    finding_t finding;
} rank_finding_t;

typedef struct {
    uint32_t number; /* among the session's watches */
    double seconds;  /* 0 ends the one under way */
} watch_order_t;

typedef struct {
    uint32_t number;
    rank_finding_t *items; /* of one host's live ranks; none if there has been progress */
    size_t count;
} findings_of_host_t;

#define HANGS_MESSAGES(ROW)                                                                        \
    ROW(MSG_WATCH, TO_DAEMONS, code_watch)                                                         \
    ROW(MSG_WATCHED, TO_SESSION, code_watched)
HANGS_MESSAGES(DECLARE_MESSAGE)
