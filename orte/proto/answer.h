/* What the head can ask of all daemons at once, and the answers, which merge on their way up. */
#pragma once

#include "orte/hardware/topology.h"
#include "orte/job/job.h"
#include "orte/proto/envelope.h"

typedef struct {
    enum {
        QUESTION_SURVEY,    /* processors and GPUs */
        QUESTION_ROLL_CALL, /* ranks and fences */
        QUESTION_HOSTS, /* take part in the xcast of the fleet's hosts, and say when it is over */
        QUESTIONS
    } kind;
    double seconds; /* that the head waits for a daemon which is slow; 0 for as long as it lives */

    detail_t detail;
    bool head_has_ranks;
    strv_t gpu_overrides; /* GPU lists that hold for every host */
    strv_t launch_host_env;

    uint32_t stacks_of; /* a job, or 0 */
} question_t;

/* Each distinct topology travels once. */
typedef struct {
    uint64_t signature;
    char *xml;
} surveyed_topology_t;

typedef struct {
    uint32_t daemon;
    uint64_t signature;
    bytes_t *gpus; /* as gpus_pack makes them */
} surveyed_host_t;

typedef enum {
    RANK_UNKNOWN,
    RANK_STARTED,
    RANK_JOINED,
    RANK_FINALIZED,
    RANK_ENDED,
    RANK_STATES
} rank_state_t;

typedef struct {
    proc_t proc;
    uint32_t pid;
    rank_state_t state;
    bool has_joined;
    int wait_status;
    char *stack; /* or NULL */
} rank_report_t;

/* The daemons that have begun just so many of a group's collectives. */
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

/* Zero is an empty one. */
typedef struct {
    surveyed_topology_t *topologies;
    size_t topology_count;
    surveyed_host_t *hosts;
    size_t host_count;

    rank_report_t *ranks;
    size_t rank_count;
    group_report_t *groups;
    size_t group_count;
    fence_report_t *fences;
    size_t fence_count;
} answer_t;

void code_question(codec_t *codec, question_t *question);
void code_answer(codec_t *codec, answer_t *answer);
/* Empties `part` into `whole`. */
void answer_merge(answer_t *whole, answer_t *part);
void answer_clear(answer_t *answer);
