/* The launches that have a head or a daemon on this host, and the jobs that a user means. */
#pragma once

#include "opal/util/json.h"
#include "orte/proto/message.h"

/* One mpirun's jobs, or with session 0 all of a launch's. */
typedef struct {
    char *socket;
    uint32_t session;
    uint32_t job_number; /* of the first that matched */
    uint32_t pid;        /* of the mpirun */
} target_t;

typedef struct {
    target_t *items;
    size_t count;
    bool are_named;     /* so that several were meant */
    bool is_incomplete; /* a launch is frozen, so its jobs are not known */
} targets_t;

/* This user's, or everybody's. */
targets_t targets_list_launches(bool everybodys);
/* Those with this name; or else this scheduler's job id, mpirun's pid or job number. NULL is for
 * all. */
targets_t targets_find_jobs(const char *wanted, bool everybodys);
/* Checks that there is one; unless `needs_one`, several of one name will do too. */
bool targets_check(const targets_t *targets, const char *wanted, bool needs_one,
                   problem_t *problem);
void targets_clear(targets_t *targets);

enum { TARGET_FROZEN = -2 };

/* As client_ask, with a limit on the time: past that it says so, and gives TARGET_FROZEN. */
int target_ask(const target_t *target, const message_t *request, char **output);
