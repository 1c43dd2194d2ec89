/* A daemon's SLURM_ variables are its node's own, whoever set them, so the ranks get them as they
 * are. The exceptions are those that srun derives from the options that we gave it: some describe
 * the allocation, and come from the batch script, and the rest are worked out from the job's map.
 */
#include "orte/mca/ras/slurm/variables.h"

#include "opal/util/hostlist.h"
#include "opal/util/text.h"

static const char *const of_allocation[] = {"SLURM_JOB_ID",
                                            "SLURM_JOBID",
                                            "SLURM_JOB_NAME",
                                            "SLURM_JOB_NODELIST*",
                                            "SLURM_NODELIST*",
                                            "SLURM_JOB_NUM_NODES*",
                                            "SLURM_JOB_CPUS_PER_NODE*",
                                            "SLURM_SUBMIT_*",
                                            "SLURM_HET_SIZE",
                                            "SLURM_EXPORT_ENV",
                                            NULL};

/* The same, but they are unset unless the job has asked for them. */
static const char *const of_request[] = {
    "SLURM_MEM_PER_*",     "SLURM_NTASKS_PER_*", "SLURM_CPUS_PER_TASK",
    "SLURM_TRES_PER_TASK", "SLURM_GPUS",         "SLURM_GRES",
    "SLURM_DISTRIBUTION",  "SLURM_OVERCOMMIT",   NULL};

/* They would lead a rank to the daemons' srun, or to Slurm's own PMI, or describe the daemon. */
static const char *const misleading[] = {
    "SLURM_TASK_PID",           "SLURM_CPU_BIND*", "SLURM_SRUN_COMM_*",
    "SLURM_STEP_LAUNCHER_PORT", "SLURM_MPI_TYPE",  "SLURM_PMIX*",
    "SLURM_EXTERNAL_LAUNCHER",  "SLURM_PTY_*",     NULL};

bool slurm_describes_host(const char *entry)
{
    static const char *const of_host[] = {"SLURMD_*",
                                          "SLURM_STEP*",
                                          "SLURM_CPUS_ON_NODE",
                                          "SLURM_GPUS_ON_NODE",
                                          "SLURM_JOB_GPUS",
                                          "SLURM_TOPOLOGY_ADDR*",
                                          "SLURM_LAUNCH_NODE_IPADDR",
                                          "SLURM_PROCID",
                                          "SLURM_LOCALID",
                                          "SLURM_NODEID",
                                          "SLURM_GTIDS",
                                          NULL};
    return after_prefix(entry, "SLURM") &&
           (env_entry_matches_any(entry, of_host) || env_entry_matches_any(entry, misleading));
}

bool slurm_describes_job(const char *entry)
{
    return after_prefix(entry, "SLURM_") && !slurm_describes_host(entry);
}

static void restore_own_values(const task_layout_t *layout, strv_t *env)
{
    for (const char *const *pattern = of_request; *pattern; pattern++)
        env_unset(env, *pattern);
    strv_t requested = env_select(&layout->job->forwarded, of_request);
    env_merge(env, &requested);
    strv_clear(&requested);
    for (char **entry = layout->own->items; entry && *entry; entry++)
        if (after_prefix(*entry, "SLURM_") && !env_entry_matches_any(*entry, of_allocation) &&
            !env_entry_matches_any(*entry, of_request))
            env_put(env, *entry);
    for (const char *const *pattern = misleading; *pattern; pattern++)
        env_unset(env, *pattern);
}

/* Such as "5,1(x2)". */
static char *list_task_counts(const roster_t *roster)
{
    draft_t draft;
    FILE *out = draft_open(&draft);
    for (size_t first = 0, end = 0; first < roster->host_count; first = end) {
        uint32_t count = roster_count(roster, roster->hosts[first]);
        while (end < roster->host_count && roster_count(roster, roster->hosts[end]) == count)
            end++;
        fprintf(out, "%s%u", first ? "," : "", count);
        if (end - first > 1)
            fprintf(out, "(x%zu)", end - first);
    }
    return draft_close(&draft);
}

static char *list_own_tasks(const roster_t *roster, uint32_t self)
{
    draft_t draft;
    FILE *out = draft_open(&draft);
    for (uint32_t i = 0; i < roster_count(roster, self); i++)
        fprintf(out, "%s%u", i ? "," : "", roster_ranks(roster, self)[i]);
    return draft_close(&draft);
}

static char *list_nodes(const task_layout_t *layout)
{
    const roster_t *roster = &layout->job->roster;
    strv_t names = {0};
    for (size_t i = 0; i < roster->host_count; i++)
        strv_add(&names, fleet_name(layout->fleet, roster->hosts[i]));
    char *list = hostlist_compress_all(&names);
    strv_clear(&names);
    return list;
}

/* Takes the value. Linux runs no program that has a variable of over 128 kB. */
static void set_list(strv_t *env, const char *name, char *value)
{
    enum { LONGEST_VALUE = 120 << 10 };
    if (strlen(value) <= LONGEST_VALUE)
        env_set(env, name, value);
    else
        env_unset(env, name);
    free(value);
}

static void describe_tasks(const task_layout_t *layout, strv_t *env)
{
    const roster_t *roster = &layout->job->roster;
    char *counts = list_task_counts(roster);
    if (strchr(counts, ','))
        env_unset(env, "SLURM_NTASKS_PER_NODE");
    else if (env_get(env, "SLURM_NTASKS_PER_NODE"))
        env_setf(env, "SLURM_NTASKS_PER_NODE", "%u", roster_count(roster, layout->self));
    set_list(env, "SLURM_TASKS_PER_NODE", counts);
    set_list(env, "SLURM_GTIDS", list_own_tasks(roster, layout->self));
    env_setf(env, "SLURM_NTASKS", "%u", layout->job->map.size);
    env_setf(env, "SLURM_NPROCS", "%u", layout->job->map.size);
    env_setf(env, "SLURM_NNODES", "%zu", roster->host_count);
    env_setf(env, "SLURM_NODEID", "%u", roster_position(roster, layout->self));
}

static void describe_step(const task_layout_t *layout, strv_t *env)
{
    set_list(env, "SLURM_STEP_NODELIST", list_nodes(layout));
    set_list(env, "SLURM_STEP_TASKS_PER_NODE", list_task_counts(&layout->job->roster));
    env_setf(env, "SLURM_STEP_NUM_TASKS", "%u", layout->job->map.size);
    env_setf(env, "SLURM_STEP_NUM_NODES", "%zu", layout->job->roster.host_count);
}

void slurm_set_job_variables(const task_layout_t *layout, strv_t *env)
{
    restore_own_values(layout, env);
    describe_tasks(layout, env);
    if (env_get(env, "SLURM_STEP_ID"))
        describe_step(layout, env);
}

void slurm_set_rank_variables(uint32_t rank, uint32_t local_rank, strv_t *env)
{
    env_setf(env, "SLURM_PROCID", "%u", rank);
    env_setf(env, "SLURM_LOCALID", "%u", local_rank);
}
