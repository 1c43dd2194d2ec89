/* The hooks through which the core calls features. A feature has up to three halves, each in a file
 * of its own that ends with one of the macros below. Any hook may be NULL.
 *
 * A `create` hook returns the feature's state, which the other hooks of its group get first. If it
 * returns NULL, the feature takes no part there. */
#pragma once

#include "opal/util/json.h"
#include "orte/job/submission.h"
#include "orte/net/link.h"
#include "orte/proto/dispatcher.h"

#include <stdio.h>

struct command;
struct daemon_parts;

struct head_parts;
struct json_t;
struct local_job;
struct namespaces;
struct command_option;
struct outcome;
struct owner;
struct report;
struct running_job;

/* An mpirun while its job runs. */
typedef struct {
    link_t *link; /* to the head */
    const submission_t *submission;
} front_t;

/* In mpirun. */
typedef struct {
    /* Rows as in tools/cli/options.c, each with a `help`, and then a row of zeroes. */
    const struct command_option *options;
    const char *heading; /* under which --help lists them: one of that file's, or a new one */
    /* When the command line and the parameters have been read. */
    bool (*resolve)(struct command *command, problem_t *problem);
    /* After that, even if it has failed. */
    bool (*prepare)(struct command *command, problem_t *problem);
    const handler_t *from_head; /* their context is the front_t */
    /* Last of all. `failure` is what mpirun itself knows. Returns the status to exit with. */
    int (*finish)(const submission_t *submission, const failure_t *failure, int status);
} command_hooks_t;

/* In the head, for one mpirun. To get messages, `create` adds handlers to owner->reports. */
typedef struct {
    void *(*create)(const struct head_parts *head, const struct owner *owner);
    void (*destroy)(void *state);
    /* A job fits. False holds its launch back until `wake` is triggered, and then it asks again. */
    bool (*prepare)(void *state, const map_t *map, watch_t *wake);
    /* The job's description is about to be sent, and may still be changed. */
    void (*launch)(void *state, const struct running_job *job);
    void (*host_done)(void *state, const struct running_job *job, uint32_t daemon);
    void (*job_done)(void *state, const struct running_job *job);
    /* An attempt has failed, and `restart` follows. The last attempt ends with `conclude`. */
    void (*attempt_failed)(void *state, const struct outcome *outcome);
    /* The first job is about to start again. */
    void (*restart)(void *state);
    /* No job is left. False holds the end back, as for `prepare`. */
    bool (*clean_up)(void *state, watch_t *wake);
    void (*conclude)(void *state, const struct outcome *outcome);
} session_hooks_t;

/* In the head, for one report of `rollcall ps` and the like, after its roll call. */
typedef struct {
    /* Unless it returns NULL, it must lead to report_resume, later. */
    void *(*create)(struct report *report);
    void (*destroy)(void *state);
    void (*print)(void *state, const struct running_job *job, FILE *out);
    /* `job` is NULL for one that is still queued. */
    void (*add_json)(void *state, const struct running_job *job, struct json_t *entry);
} report_hooks_t;

typedef struct {
    /* For a client's first message, and for TO_HEAD messages. Their context is the head_parts_t. */
    const handler_t *from_clients, *from_daemons;
    session_hooks_t session;
    report_hooks_t report;
} head_hooks_t;

/* In a daemon, for each job that has ranks on its host, spawned ones too. A rank is known by its
 * index among those. To get TO_LOCAL_JOB messages, `create` adds handlers to local_job_dispatcher.
 */
typedef struct {
    void *(*create)(struct local_job *job); /* which has no tasks yet */
    void (*destroy)(void *state);
    /* May replace the words of this host's copy of a program, or point `wdir` elsewhere. */
    void (*adapt_program)(void *state, program_t *program);
    /* Before the first rank starts. False fails the job. */
    bool (*check)(void *state, problem_t *problem);
    /* `env` has the core's variables already, but for those of PMI. */
    void (*set_environment)(void *state, uint32_t index, strv_t *env);
    /* May name namespaces for a rank to enter. It lends the descriptors. */
    void (*choose_namespaces)(void *state, struct namespaces *namespaces);
    void (*rank_started)(void *state, uint32_t index);
    void (*all_started)(void *state); /* never, if a rank cannot start */
    /* A path for which the feature has kept ranks waiting so long, or NULL. */
    const char *(*stuck_path)(void *state, double seconds);
    /* The ranks are about to be signalled to end. It may come more than once. */
    void (*ending)(void *state);
    /* All have exited. What this sends reaches the head before the news that the host is done. */
    void (*done)(void *state);
} job_hooks_t;

/* In every daemon. `create` registers for messages with the overlay, and for questions with the
 * reducer. */
typedef struct {
    void *(*create)(struct daemon_parts *daemon);
    void (*destroy)(void *state);
    void (*before_exit)(void); /* a daemon's process ends without destroying anything */
    job_hooks_t job;
} daemon_hooks_t;

extern registered_t *command_hooks, *head_hooks, *daemon_hooks;

/* Each takes the feature's name, and then initialisers for its hooks. */
#define COMMAND_HOOKS(id, ...) DEFINE_HOOKS(command_hooks, id, __VA_ARGS__)
#define HEAD_HOOKS(id, ...) DEFINE_HOOKS(head_hooks, id, __VA_ARGS__)
#define DAEMON_HOOKS(id, ...) DEFINE_HOOKS(daemon_hooks, id, __VA_ARGS__)

#define DEFINE_HOOKS(list, id, ...)                                                                \
    static const list##_t id##_##list = {__VA_ARGS__};                                             \
    REGISTER(list, id, id##_##list)

/* The rest is for the core. */

#define FOR_EACH_HOOKS(hooks, list)                                                                \
    for (const registered_t *at_ = list; at_; at_ = at_->next)                                     \
        for (const list##_t *(hooks) = at_->value; hooks; (hooks) = NULL)

/* Keeps the state that a `create` hook has returned, unless that is NULL. */
void hooks_keep(features_t *states, const void *hooks, void *state);

/* Calls one hook of every feature that has a state. */
#define RUN_HOOK(states, group_type, hook, ...)                                                    \
    for (size_t i_ = 0; i_ < (states).count; i_++)                                                 \
        if (((const group_type *) (states).items[i_].type)->hook)                                  \
    ((const group_type *) (states).items[i_].type)->hook((states).items[i_].data, ##__VA_ARGS__)
