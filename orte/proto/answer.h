/* What the head can ask of all daemons at once, and the answers, which merge on their way up. */
#pragma once

#include "orte/hardware/topology.h"
#include "orte/job/job.h"
#include "orte/proto/trial.h"

#define EVERY_SESSION UINT32_MAX

typedef struct {
    enum {
        QUESTION_SURVEY,    /* processors and GPUs */
        QUESTION_ROLL_CALL, /* ranks and fences */
        QUESTION_HOSTS,   /* take part in the xcast of the fleet's hosts, and say when it is over */
        QUESTION_FILES,   /* have those of `session` been written so far? */
        QUESTION_REMOVAL, /* remove them, and say what is kept */
        QUESTION_PORT,    /* a free one, and an address to reach it by */
        QUESTION_HEALTH,  /* for `rollcall doctor` */
        QUESTION_TRIAL,   /* for `rollcall bench` */
        QUESTIONS
    } kind;
    double seconds; /* that the head waits for a daemon which is slow; 0 for as long as it lives */

    detail_t detail;
    bool head_has_ranks;
    strv_t gpu_overrides; /* GPU lists that hold for every host */
    strv_t launch_host_env;

    bool with_usage;    /* also finds out whether ranks in a fence are finalizing */
    uint32_t stacks_of; /* a session, or EVERY_SESSION, or 0 */

    uint32_t session;

    char *folder;       /* that jobs would start in */
    char *library_path; /* mpirun's, if ranks would get it */
    double asked_at;    /* by the head's calendar clock */

    trial_t trial;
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
    bool is_finalizing;
    usage_t usage;
} rank_report_t;

/* Ranks that have the same stack. It has a line for each frame, the innermost first: the function,
 * the library or program, the source file and the line, with tabs between. Or else it is the reason
 * that there is none, without a tab. */
typedef struct {
    uint32_t job;
    char *stack;
    uint32_t *ranks; /* in any order */
    size_t rank_count;
} stack_report_t;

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

typedef struct {
    uint32_t daemon;
    char *text;
} complaint_t;

typedef struct {
    uint32_t daemon, port;
    char *address, *parent_address; /* the two ends of the link to its parent, or NULL */
} free_port_t;

typedef enum {
    CHECK_LOGIN,
    CHECK_VERSION,
    CHECK_FOLDER,
    CHECK_SCRATCH,
    CHECK_LIMITS,
    CHECK_CLOCK,
    CHECK_CONTROL_LINK,
    CHECK_TRANSPORT,
    CHECK_DATA_LINK,
    CHECK_LIBRARIES,
    CHECK_TOPICS
} check_topic_t;

/* One thing that a daemon has found out about its host. Hosts that agree use the same words. */
typedef struct {
    uint32_t daemon;
    check_topic_t topic;
    char *finding;
    char *cure; /* NULL unless it is a problem */
} check_t;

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
    stack_report_t *stacks;
    size_t stack_count;

    complaint_t *complaints;
    size_t complaint_count;
    free_port_t *ports;
    size_t port_count;
    check_t *checks;
    size_t check_count;
    trial_result_t trial;
} answer_t;

void code_question(codec_t *codec, question_t *question);
void code_answer(codec_t *codec, answer_t *answer);
/* Empties `part` into `whole`. */
void answer_merge(answer_t *whole, answer_t *part);
void answer_add_stack(answer_t *answer, proc_t proc, const char *stack);
/* `cure` may be NULL. */
void answer_add_check(answer_t *answer, uint32_t daemon, check_topic_t topic, const char *cure,
                      const char *format, ...) PRINTF_LIKE(5);
void answer_clear(answer_t *answer);
