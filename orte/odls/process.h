/* Starting one rank's process. Loop thread only. */
#pragma once

#include "opal/util/children.h"
#include "opal/util/problem.h"
#include "orte/job/request.h"

enum { PROCESS_FDS = 4 };

typedef struct {
    const program_t *program;
    const char *wdir;
    const strv_t *env;
    const char *cpus;     /* "" to leave it unbound */
    int fds[PROCESS_FDS]; /* its descriptors 0 to 3; -1 for /dev/null */
    uint32_t umask;
    bool with_tripwire; /* costs two descriptors; see process.c */
} process_spec_t;

typedef struct process process_t;

typedef struct {
    /* Once, before `exited`: the program is running, or `problem` says why not. */
    void (*started)(void *context, const problem_t *problem);
    /* After whatever had been posted to the loop by then. May destroy the process. */
    void (*exited)(void *context, int wait_status);
} process_handlers_t;

/* It leads a session of its own. The program is borrowed until it has exited. NULL with errno set.
 */
process_t *process_start(const process_spec_t *spec, const process_handlers_t *handlers,
                         void *context);
/* Only after `exited`. Kills what is left of its process group. */
void process_destroy(process_t *process);

pid_t process_pid(const process_t *process);

/* Signals its whole group. False if it is NULL or has exited. */
bool process_signal(const process_t *process, int number);
