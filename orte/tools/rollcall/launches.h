/* The launches that have a head or a daemon on this host, the scheduler's jobs that may have one
 * elsewhere, and the jobs that a user means. */
#pragma once

#include "opal/util/json.h"
#include "orte/proto/message.h"
#include "orte/tools/rollcall/batch_jobs.h"

/* One mpirun's jobs, or with session 0 all of a launch's or a scheduler's job's. */
typedef struct {
    char *socket; /* NULL if it is on another host, in `batch_job` */
    batch_job_t batch_job;
    uint32_t session;
    uint32_t job_number; /* of the first that matched */
    uint32_t pid;        /* of the mpirun */
} target_t;

typedef struct {
    target_t *items;
    size_t count;
    bool are_named;     /* so that several were meant */
    bool is_incomplete; /* a launch is frozen or cannot be reached, so its jobs are not known */
    size_t unentered;   /* how many of the scheduler's jobs have been left out, as too many */
} targets_t;

typedef struct {
    bool everybodys; /* or only this user's */
    bool here;       /* no scheduler is asked */
} search_t;

targets_t targets_list_launches(search_t search);
/* Those with this name; or else this scheduler's job id, mpirun's pid or job number. NULL is for
 * all. The scheduler's jobs are searched only if this host has none. */
targets_t targets_find_jobs(const char *wanted, search_t search);
/* Checks that there is one; unless `needs_one`, several of one name will do too. */
bool targets_check(const targets_t *targets, const char *wanted, bool needs_one,
                   problem_t *problem);
void targets_clear(targets_t *targets);

enum { TARGET_FROZEN = -2 };

/* How many seconds its answer may take. */
int inquiry_patience(const inquiry_t *inquiry);
/* For a target on this host. As client_ask, with a limit on the time: past that it says so, and
 * gives TARGET_FROZEN. */
int target_ask(const target_t *target, const message_t *request, char **output);
/* For a target on another host: appends the word that stands for it there. */
void target_add_name(const target_t *target, strv_t *words);
