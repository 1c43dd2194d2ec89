/* Every thread of one rank and of the processes below it, and what each has done while watched. */
#pragma once

#include "opal/util/idset.h"
#include "orte/tools/watch/site.h"

typedef struct {
    trace_t trace;    /* has its id */
    bool is_ignored;  /* it is a library's own */
    bool only_serves; /* it polls for requests, which is no work */
    char state;       /* as ps shows it */
    uint64_t runs, cpu_nanoseconds;
    bool has_run;
    double cpu_seconds; /* between the last two readings */
    site_t site;        /* when it was first seen to have run */
    bool is_watched;    /* a return from its site would be seen */
} thread_t;

typedef struct {
    pid_t pid;
    idset_t processes;
    thread_t *threads; /* the main thread of the rank's program first */
    size_t count;
    bool is_unreadable;
} rank_t;

rank_t rank_read(pid_t pid);
/* Reads the threads' counters again. False if a thread or a process has begun or ended. */
bool rank_update(rank_t *rank);
