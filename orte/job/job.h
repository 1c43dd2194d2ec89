/* A job as it is launched: the one description that the head sends to every daemon. */
#pragma once

#include "orte/job/map.h"
#include "orte/job/request.h"

#define RANK_ALL UINT32_MAX
#define RANK_NONE (UINT32_MAX - 1)

/* A rank of a job, or with RANK_ALL all of them. Jobs are numbered from 1 in order of launch. */
typedef struct {
    uint32_t job;
    uint32_t rank;
} proc_t;

/* What mpirun chose for its job, which the jobs that it spawns inherit. */
typedef struct {
    uint32_t stdin_rank;  /* or RANK_ALL, or RANK_NONE */
    bool stdin_inherited; /* a rank on the launch host reads mpirun's own */
    bool terminal;        /* mpirun's stdout is one */
    bool merge_stderr;
    bool report_bindings;
    bool shortcuts;         /* odls_shortcuts */
    bool keep_going;        /* after a rank exits with a status other than 0 */
    bool loose;             /* ranks need neither join nor finalize */
    bool frees_slots_early; /* another job may be waiting for each rank's slot */
    double sigkill_timeout;
    double longest_grace; /* that its ranks may have when the scheduler ends them */
    double save_timeout;
    uint32_t umask;
    char *prefix;    /* of an MPI installation to put on the ranks' paths, or NULL */
    char *scheduler; /* the ras component in whose job mpirun runs, or NULL */
} job_options_t;

typedef struct {
    uint32_t id;
    proc_t parent; /* the rank that spawned it; job 0 for none */
    uint32_t universe_size;
    program_t *programs;
    size_t program_count;
    strv_t preput;
    job_options_t options;
    map_t map;
    roster_t roster;
    strv_t forwarded;       /* mpirun's variables that go unasked; a program's own are stronger */
    strv_t launch_host_env; /* its values of launch_host_variables */
} job_t;

void code_job_options(codec_t *codec, job_options_t *options);
job_options_t job_options_copy(const job_options_t *options);

void code_job(codec_t *codec, job_t *job);
void job_destroy(job_t *job);

static inline bool job_reads_stdin(const job_t *job, uint32_t rank)
{
    return job->options.stdin_rank == rank || job->options.stdin_rank == RANK_ALL;
}

/* Whether the rank is handed mpirun's stdin itself, rather than a copy of what comes in on it. */
static inline bool job_inherits_stdin(const job_t *job, uint32_t rank)
{
    return job->options.stdin_inherited && job->options.stdin_rank == rank;
}

/* How a job stands on one host. */
typedef struct {
    bool crowded;             /* the host has more ranks than cores */
    uint32_t first_node_rank; /* the ranks of all jobs on a host are numbered together */
} local_facts_t;

/* How ranks are ended. */
typedef struct {
    enum { END_WITH_TERM, END_BY_SCHEDULER, END_WITH_KILL } manner;
    double scheduler_grace;
} ending_t;

/* The seconds from SIGTERM to SIGKILL. */
double ending_grace(ending_t ending, const job_options_t *options);

/* By job and then by rank, for qsort. */
int proc_compare(const void *a, const void *b);
void code_proc(codec_t *codec, proc_t *proc);
