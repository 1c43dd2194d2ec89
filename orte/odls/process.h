/* Starting one rank's process. Loop thread only. */
#pragma once

#include "opal/util/children.h"
#include "opal/util/problem.h"
#include "orte/job/job.h"

enum { PROCESS_FDS = 4 };

typedef struct {
    const program_t *program;
    const char *wdir;
    const strv_t *env;
    const char *cpus;     /* "" to leave it unbound */
    const char *membind;  /* as in memory.h */
    int fds[PROCESS_FDS]; /* its descriptors 0 to 3; -1 for /dev/null */
    uint32_t umask;
    soft_limits_t limits;
    bool dies_with_daemon; /* costs two descriptors; see process.c */
} process_spec_t;

typedef struct process process_t;

/* Returns once the program is running, in a session of its own; otherwise NULL, with a problem that
 * completes "rank 2 on n3 ...". `exited` runs after whatever had been posted to the loop by the
 * time of the exit, and may destroy the process. */
process_t *process_start(loop_t *loop, const process_spec_t *spec, child_exit_fn *exited,
                         void *context, problem_t *problem);
/* Only after `exited`. Kills what is left of its process group. */
void process_destroy(process_t *process);

pid_t process_pid(const process_t *process);
/* Once it has exited. */
const struct rusage *process_usage(const process_t *process);

/* Whether it or any other process of its group is left. False for NULL. */
bool process_group_lives(const process_t *process);
/* Signals its whole group. False if it is NULL or has exited. */
bool process_signal(const process_t *process, int number);
