/* The processes of one job's ranks on this host, with their input and output and whatever they
 * leave behind. A task is known by its index among them. It decides nothing: daemon/local_job.c
 * does. */
#pragma once

#include <sys/resource.h>

#include "orte/platform/platform.h"

typedef struct tasks tasks_t;

typedef struct {
    /* Follows tasks_start. With a problem, the program never ran, and `exited` does not follow. */
    void (*started)(void *context, uint32_t index, const problem_t *problem);
    /* All that it said to its PMI server has been passed on. */
    void (*exited)(void *context, uint32_t index, int wait_status);
    callback_fn *output_closed;
    void (*warn)(void *context, const char *text);
} tasks_handlers_t;

/* Borrows the job, and the states of its features' job_hooks_t. */
tasks_t *tasks_create(platform_t *platform, pmi_t *pmi, const job_t *job, local_facts_t facts,
                      const features_t *features, const tasks_handlers_t *handlers, void *context);
/* When all have exited. `unfinalized` says that some rank was still in MPI, and so has left its
 * shared memory. */
void tasks_destroy(tasks_t *tasks, bool unfinalized);

/* Triggers `ready` when they may be started. That must last until the job is forgotten. */
void tasks_prepare(tasks_t *tasks, watch_t *ready);
/* Whether the host's limits allow them all. */
bool tasks_check_host(tasks_t *tasks, problem_t *problem);
/* Makes the process. The problem, like that of `started`, completes "rank 2 on n3 ...". */
bool tasks_start(tasks_t *tasks, uint32_t index, problem_t *problem);
/* The path for which their preparation or a start has waited so long, or NULL. */
const char *tasks_stuck_path(const tasks_t *tasks, double seconds);
void tasks_note_all_started(tasks_t *tasks);
/* The words of its command that clear the environment of an MPI program, or NULL. */
const char *tasks_clearing(const tasks_t *tasks, uint32_t index);

/* These are for a task that has been started. */
uint32_t tasks_pid(const tasks_t *tasks, uint32_t index);
/* Signals its process group, or with 0 only looks. False if it has exited. */
bool tasks_signal(tasks_t *tasks, uint32_t index, int number);
bool tasks_group_lives(const tasks_t *tasks, uint32_t index);
/* Notes the shared memory that it has now, to be removed in the end. */
void tasks_note_segments(tasks_t *tasks, uint32_t index);
/* Strays in its process group have had their SIGTERM. */
void tasks_spare_group(tasks_t *tasks, uint32_t index);

/* These two are for one that has exited. */
const struct rusage *tasks_usage(const tasks_t *tasks, uint32_t index);
/* Words to follow "was killed by SIGSEGV", or NULL. */
const char *tasks_explain_death(const tasks_t *tasks, uint32_t index, int wait_status);

/* odls/term_handlers.h explains these. */
void tasks_note_term_handlers(tasks_t *tasks, bool is_too_late);
bool tasks_are_handling_term(const tasks_t *tasks);

/* Finds out now which have exited, though `exited` comes later. */
void tasks_reap(tasks_t *tasks);
/* As strays_signal, for those of this job. */
size_t tasks_signal_strays(tasks_t *tasks, int number);

/* iof/feed.h and iof/sources.h explain these. */
void tasks_feed(tasks_t *tasks, span_t chunk);
void tasks_insert_output(tasks_t *tasks, uint32_t rank, const char *text);
void tasks_grant_output(tasks_t *tasks, size_t credit);
void tasks_abandon_output(tasks_t *tasks);
/* True if it has all been sent. Otherwise `output_closed` will follow. */
bool tasks_drain_output(tasks_t *tasks);
