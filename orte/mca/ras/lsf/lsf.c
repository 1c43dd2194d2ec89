/* Takes hosts and slots from the LSF job that mpirun runs in. */
#include "opal/mca/components.h"
#include "opal/util/text.h"
#include "orte/mca/ras/base/ras.h"

static const char *job_id(void)
{
    return getenv("LSB_MCPU_HOSTS") || getenv("LSB_DJOB_HOSTFILE") ? getenv("LSB_JOBID") : NULL;
}

/* "a 4 b 4" */
static bool read_counts(allocation_t *allocation, const char *list, problem_t *problem)
{
    strv_t words = strv_split(list, " \t");
    bool ok = true;
    for (size_t i = 0; ok && i < words.count; i += 2)
        ok = allocation_add(allocation, words.items[i], words.items[i + 1], problem) ||
             refuse(problem, "LSB_MCPU_HOSTS: %s", problem->text);
    strv_clear(&words);
    return ok;
}

static const char *unless_named(void *name, const char *host)
{
    return same_text(host, name) ? NULL : host;
}

/* Where IBM's CSM runs the cluster, a launch node with one slot comes first, and is not for ranks.
 */
static void drop_launch_node(hosts_t *hosts)
{
    if (!getenv("CSM_ALLOCATION_ID") || hosts->count < 2 || hosts->items[0]->slots != 1)
        return;
    char *name = xstrdup(hosts->items[0]->name);
    hosts_rename(hosts, unless_named, name);
    free(name);
}

/* LSF leaves the list out of the environment when it is very long. */
static bool read_allocation(allocation_t *allocation, problem_t *problem)
{
    if (!job_id())
        return true;
    const char *list = getenv("LSB_MCPU_HOSTS");
    bool ok = list ? read_counts(allocation, list, problem)
                   : allocation_read_file(allocation, "LSB_DJOB_HOSTFILE", problem);
    drop_launch_node(&allocation->hosts);
    return (ok && allocation_grant(allocation, "LSF", problem)) ||
           refuse(problem, "%s; to ignore LSF, pass --mca ras ^lsf", problem->text);
}

static bool describes_host(const char *entry)
{
    static const char *const of_host[] = {
        "LS_JOBPID",         "LSF_PM_TASKID", "LSB_JOBRES_*",       "LSB_BIND_*",
        "LSB_EXEC_HOSTTYPE", "RM_CPUTASK*",   "__LSF_JOB_TMPDIR__", NULL};
    return env_entry_matches_any(entry, of_host);
}

static const scheduler_t scheduler = {
    .title = "LSF", .job_id = job_id, .describes_host = describes_host};

ROLLCALL_DESCRIPTOR = {
    ROLLCALL_COMPONENT("ras", "lsf"),
    .priority = 40,
    .enabled = true,
    .description = "Takes hosts and slots from an LSF job",
    .params = {NEEDS_VARIABLES("LSB_JOBID")},
};

ROLLCALL_MODULE(ras_module_t) = {.read_allocation = read_allocation, .scheduler = &scheduler};
