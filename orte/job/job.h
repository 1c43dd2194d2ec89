/* A job as it is launched: the one description that the head sends to every daemon. */
#pragma once

#include "orte/job/map.h"
#include "orte/job/rank_ranges.h"
#include "orte/job/spec.h"
#include "orte/runtime/features.h"
#include "orte/runtime/params.h"

#define RANK_ALL UINT32_MAX
#define RANK_NONE (UINT32_MAX - 1)

/* A rank of a job, or with RANK_ALL all of them. Jobs are numbered from 1 in order of launch. */
typedef struct {
    uint32_t job;
    uint32_t rank;
} proc_t;

/* Whether Open MPI may reorder the ranks of a graph. libraries/treematch.h has the reasons. */
typedef enum {
    REORDERING_UNSEEN, /* nothing shows that the program asks for it */
    REORDERING_WANTED,
    REORDERING_ON_ONE_HOST, /* wanted, but the program's libpmix cannot do it across hosts */
    REORDERING_OFF,
    REORDERING_KINDS
} reordering_t;

/* What mpirun chose about the servers that its ranks talk to. */
typedef struct {
    char *gds;     /* the user's PMIX_MCA_gds, or NULL */
    bool is_large; /* by pmi_lazy_from */
    reordering_t reordering;

    bool by_port;        /* PMI-1 clients dial a port, and inherit no socket */
    bool hides_universe; /* they are told of no universe size */
} pmi_options_t;

/* What a rank's stdout is. Programs flush each line only to a terminal. */
typedef enum { STDOUT_PIPE, STDOUT_TERMINAL_FOR_MPI, STDOUT_TERMINAL, STDOUT_KINDS } stdout_kind_t;

typedef struct {
    uint64_t core, stack; /* in bytes */
} soft_limits_t;

/* What mpirun chose for its job, which the jobs that it spawns inherit. */
typedef struct {
    job_params_t params;
    uint32_t stdin_rank;  /* or RANK_ALL, or RANK_NONE */
    bool stdin_inherited; /* a rank on the launch host reads mpirun's own */
    stdout_kind_t stdout_kind;
    bool merge_stderr;
    rank_ranges_t output_from; /* whose stdout is shown; empty for all */
    bool has_stdout_files;     /* which need the stdout of the other ranks too */
    bool report_bindings;
    bool outlives_ranks; /* --with-ft ulfm: the others are told of a death, and go on */

    bool
        frees_slots_early; /* the head hears of each rank's end, as another job may need its slot */

    soft_limits_t limits; /* mpirun's, for odls_propagate_limits */
    uint32_t umask;
    char *prefix;    /* of an MPI installation to put on the ranks' paths, or NULL */
    char *scheduler; /* the ras component in whose job mpirun runs, or NULL */
    pmi_options_t pmi;
} job_options_t;

/* How a job is numbered among others. */
typedef struct {
    uint32_t session, mpirun_pid;
    uint32_t first_global_rank; /* in its session */
    uint32_t restart_count;
    /* By position in the roster; there are none if no other job has ranks on its hosts. */
    uint32_t node_count;
    uint32_t *first_node_ranks; /* the ranks of all jobs on a host are numbered together */
    uint32_t *other_ranks;      /* that other jobs have there */
} numbering_t;

typedef struct {
    uint32_t id;
    proc_t parent; /* the rank that spawned it; job 0 for none */
    uint32_t universe_size;
    program_t *programs;
    size_t program_count;
    strv_t preput;
    job_options_t options;
    features_t features; /* those whose daemon halves have work to do for it */
    map_t map;
    roster_t roster;
    numbering_t numbering;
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

/* --output-from names ranks of mpirun's own job, and leaves spawned jobs alone. */
static inline bool job_filters_stdout(const job_t *job)
{
    return job->options.output_from.count > 0 && !job->parent.job;
}

static inline bool job_shows_stdout(const job_t *job, uint32_t rank)
{
    return !job_filters_stdout(job) || rank_ranges_contain(&job->options.output_from, rank);
}

/* Both take a position in the roster. */
static inline uint32_t job_first_node_rank(const job_t *job, uint32_t node)
{
    return job->numbering.node_count ? job->numbering.first_node_ranks[node] : 0;
}

static inline uint32_t job_node_size(const job_t *job, uint32_t node)
{
    return roster_count(&job->roster, job->roster.hosts[node]) +
           (job->numbering.node_count ? job->numbering.other_ranks[node] : 0);
}

/* Settles `is_large` and `reordering`. `parent` is the job that has spawned this one, or NULL. */
void job_settle_pmi(job_t *job, const job_t *parent);

/* Whether libpmix is told of a rank on another host only when a rank here gets its data. */
bool job_is_lazy(const job_t *job);

/* The stores that libpmix may use for it, as a value of PMIX_MCA_gds. With "hash", each rank has a
 * copy of all the job's data. */
const char *job_pmix_stores(const job_t *job);

static inline bool job_shares_store(const job_t *job)
{
    return strcmp(job_pmix_stores(job), "hash") != 0;
}

/* How a job stands on one host. */
typedef struct {
    bool crowded; /* the host has more ranks than cores */
} local_facts_t;

/* How ranks are ended. */
typedef struct {
    enum { END_WITH_TERM, END_BY_SCHEDULER, END_WITH_KILL } manner;
    double scheduler_grace;
    bool is_patient; /* a SIGTERM from outside is the cause, so ranks that handle ours get longer */
} ending_t;

/* The seconds from SIGTERM to SIGKILL. */
double ending_grace(ending_t ending, const job_options_t *options);
/* The same, for a rank that is handling the signal when the ending is patient. */
double handler_grace(const job_options_t *options);

/* By job and then by rank, for qsort. */
int proc_compare(const void *a, const void *b);
void code_proc(codec_t *codec, proc_t *proc);
