/* Sets of ranks that fence together, and the daemons that they are on.  */
#pragma once

#include "orte/daemon/job_table.h"
#include "orte/mca/grpcomm/base/nearness.h"

typedef struct {
    grpcomm_group_t of_ranks; /* identifies the purpose and the procs */
    grpcomm_group_t id;       /* identifies the same, and the surviving daemons */
    bool outlives_ranks;
    char *purpose;
    proc_t *procs; /* in order, without repeats, and as RANK_ALL where they are all of a job */
    size_t proc_count;
    uint32_t *daemons; /* that have a live proc of the group, in rising order */
    size_t daemon_count;
    rollcall_nearness_t nearness;
} group_t;

typedef struct groups groups_t;

groups_t *groups_create(const job_table_t *jobs);
void groups_destroy(groups_t *groups);

/* Takes the array, which has each daemon's network switch. */
void groups_set_switches(groups_t *groups, uint32_t *switches);
/* NULL unless the switches are known. */
const uint32_t *groups_switches(const groups_t *groups);
/* A new reference; NULL if the request names a job or a rank that does not exist. */
const group_t *groups_get(groups_t *groups, const fence_request_t *request);
void group_unref(const group_t *group);
bool group_involves(const group_t *group, uint32_t job);
/* Drops the job's groups from the cache. Also call this when some of the job's ranks have died. */
void groups_forget_job(groups_t *groups, uint32_t job);
