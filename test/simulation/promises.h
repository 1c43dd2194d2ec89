/* What docs/failures.md promises a job, given the faults that have struck it. Each check reports
 * through world_violate. */
#pragma once

#include "test/simulation/world.h"

/* A set of exit statuses. */
static inline uint64_t status_bit(int status)
{
    return UINT64_C(1) << status % 64;
}

typedef struct {
    char *hosts, *script;
    submission_t options;
    segment_t segment;     /* of those options, for the number of ranks */
    uint32_t first, count; /* the daemons of its hosts, with any spare ones */
    uint32_t per_host, size;
    bool spawns;
    uint32_t spare_hosts;       /* that can be reached */
    bool has_unreachable_spare; /* its last host */
    bool shares_hosts;          /* with other jobs, which may leave it no idle spare */
    enum {
        NEVER_FAILS,
        FAILS_ONCE,
        FAILS_ON_ONE_HOST,
        FAILS_ALWAYS,
        CANNOT_START
    } flaw; /* of the script */
    mpirun_t *mpirun;

    struct {
        unsigned count;
        uint64_t fatal;  /* statuses of the faults that no option promises to survive */
        uint64_t losses; /* statuses of hosts that were lost after the job had started */
        uint32_t hosts_lost, last_lost;
        bool hit_ranks;       /* one of those hosts had ranks, and was not just spare */
        bool hit_running;     /* and one of those ranks had not finished */
        bool cut_off_outcome; /* mpirun or the head was killed */
    } faults;
} planned_job_t;

/* Call it before the fault. `statuses` are those with which the fault may end a job. */
void promises_note_host_fault(planned_job_t *job, const platform_t *host, uint64_t statuses);
void promises_check_job(const planned_job_t *job, uint32_t number);
