/* Starting one rank's process. Loop thread only. */
#pragma once

#include "opal/sys/children.h"
#include "opal/util/problem.h"
#include "orte/job/job.h"
#include "orte/odls/mounts.h"

enum { PROCESS_FDS = 4 };

typedef struct {
    const strv_t *argv;
    const strv_t *env;       /* whose PWD is the folder to start in */
    const char *cpus;        /* "" to leave it unbound */
    const char *membind;     /* as in memory.h */
    int fds[PROCESS_FDS];    /* its descriptors 0 to 3; -1 for /dev/null */
    namespaces_t namespaces; /* to enter */
    uint32_t umask;
    soft_limits_t limits;
    bool dies_with_daemon; /* costs two descriptors; see process.c */
} process_spec_t;

typedef struct process process_t;

typedef struct {
    /* The program is running, in a session of its own, or else the process was killed first. With
     * a problem, which completes "rank 2 on n3 ...", the process has gone and nothing follows. */
    void (*started)(void *context, const problem_t *problem);
    /* Runs after whatever had been posted to the loop by the time of the exit. It may destroy the
     * process. */
    child_exit_fn *exited;
} process_handlers_t;

/* Returns as soon as the process exists, and keeps nothing of the spec. If there can be no process,
 * the result is NULL, with a problem like the one above. */
process_t *process_start(loop_t *loop, const process_spec_t *spec,
                         const process_handlers_t *handlers, void *context, problem_t *problem);
/* Kills what is left of its process group. Accepts NULL. */
void process_destroy(process_t *process);

/* As call_stuck_path, for a process that has not started its program. Accepts NULL. */
const char *process_stuck_path(const process_t *process, double seconds);

pid_t process_pid(const process_t *process);
/* Once it has exited. */
const struct rusage *process_usage(const process_t *process);
/* As core_locate, once it has exited and dumped core. */
const char *process_core(const process_t *process);

/* Whether it or any other process of its group is left. False for NULL. */
bool process_group_lives(const process_t *process);
/* Signals its whole group. False if it is NULL or has exited; for the number 0, also if a signal
 * has killed it and it has yet to be reaped. */
bool process_signal(process_t *process, int number);
