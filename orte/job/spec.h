/* A job as it is asked for, by mpirun or by a rank that spawns: what to run, and how to place it.
 */
#pragma once

#include "orte/job/hosts.h"
#include "orte/job/map.h"

/* One program, as its ranks' daemons need to know it. */
typedef struct {
    strv_t argv;
    strv_t env;                 /* set for its ranks on every host */
    char *wdir;                 /* absolute */
    bool wdir_given;            /* so a host that lacks it is an error */
    bool is_preloaded;          /* each host runs its copy of argv[0] */
    bool starts_among_preloads; /* and not in `wdir` */
    char *path;                 /* folders to put first on its PATH, or NULL */
    char *pset;                 /* the process set that its ranks belong to, or NULL */
} program_t;

/* One segment of a command line. The texts are those of the options, or NULL. */
typedef struct {
    program_t program;
    uint32_t count;    /* of ranks; 0 to fill the slots */
    uint32_t per_host; /* -N, or 0 */
    uint32_t width;    /* cores for each rank, or 0 */
    uint32_t gpus_per_rank;
    bool no_local;
    hosts_t hosts;        /* empty for any */
    bool hosts_from_file; /* for ras; not packed */
    char *hostfile;       /* of a spawn: more hosts, for the head to read */
    char *soft;           /* of a spawn: the counts that will do, as in soft.h */
    char *map_by, *rank_by, *bind_to, *cpu_set;
} segment_t;

/* One line of a rank file. */
typedef struct {
    char *host;
    char *cores;
} pin_t;

/* Where the ranks of a restart go. Hosts are known by their daemons. */
typedef struct {
    idset_t homes;       /* by rank; a rank moves only if its home is lost or avoided */
    idset_t avoided;     /* rising */
    bool only_to_spares; /* ranks move only to hosts that are no rank's home */
} restart_t;

typedef struct {
    segment_t *segments;
    size_t segment_count;
    pin_t *pins; /* by rank; none unless there is a rank file */
    size_t pin_count;
    bool oversubscribe, never_oversubscribe;
    bool hwthread_cpus;
    bool is_sequential;
    bool passes_on_placement; /* to the jobs that it spawns */
    bool wraps;               /* Hydra's habit: go round the hosts again while ranks remain */
    strv_t preput;            /* KEY=value for a job that MPICH spawns */
    restart_t restart;        /* zero for any other job; neither packed nor copied */
} job_spec_t;

void code_program(codec_t *codec, program_t *program);
void code_job_spec(codec_t *codec, job_spec_t *spec);
void segment_clear(segment_t *segment);
void job_spec_clear(job_spec_t *spec);
job_spec_t job_spec_copy(const job_spec_t *spec);
/* Gives each segment the count that it has in the map. */
void job_spec_fix_counts(job_spec_t *spec, const map_t *map);
