/* The longer things that daemons tell the head, and their form on the wire. */
#pragma once

#include "orte/job/job.h"
#include "orte/mca/grpcomm/base/envelope.h"

/* Seconds since the job's launch reached the daemon; 0 for what never happened. */
typedef enum { TIME_STARTED, TIME_JOINED, TIME_WIRED, TIME_ENDED, JOB_TIMES } job_time_t;

typedef struct {
    double at[JOB_TIMES];
    uint64_t collectives, messages, bytes; /* that it took part in, and sent */
} job_times_t;

void job_times_pack(packer_t *out, const job_times_t *times);
job_times_t job_times_unpack(unpacker_t *in);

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

typedef struct {
    grpcomm_group_t group;
    uint64_t started;
} group_report_t;

/* A fence that all of this host's participants have entered, and that has not ended. */
typedef struct {
    group_report_t which; /* `started` is its sequence number */
    char *purpose;
    proc_t *procs;
    size_t proc_count;
    uint32_t *awaited; /* daemons that its algorithm expects to hear from */
    size_t awaited_count;
} fence_report_t;

/* One daemon's answer to a roll call. Zero is an empty one. */
typedef struct {
    rank_report_t *ranks;
    size_t rank_count;
    group_report_t *groups;
    size_t group_count;
    fence_report_t *fences;
    size_t fence_count;
} roll_answer_t;

void roll_answer_pack(packer_t *out, const roll_answer_t *answer);
void roll_answer_unpack(unpacker_t *in, roll_answer_t *answer, uint32_t all_hosts);
void roll_answer_clear(roll_answer_t *answer);

/* A survey of a subtree: each distinct topology once, and for each host which is its own. */
typedef struct {
    uint64_t signature;
    char *xml;
} surveyed_topology_t;

typedef struct {
    uint32_t daemon;
    uint64_t signature;
    bytes_t *gpus; /* as gpus_pack makes them */
} surveyed_host_t;

typedef struct {
    surveyed_topology_t *topologies;
    size_t topology_count;
    surveyed_host_t *hosts;
    size_t host_count;
} survey_report_t;

bool survey_report_has(const survey_report_t *report, uint64_t signature);
void survey_report_pack(packer_t *out, const survey_report_t *report);
/* Adds to what the report holds already. */
void survey_report_merge(unpacker_t *in, survey_report_t *report, uint32_t all_hosts);
void survey_report_clear(survey_report_t *report);
