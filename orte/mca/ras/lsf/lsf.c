/* Takes hosts and slots from the LSF job that mpirun runs in. */
#include "opal/mca/components.h"
#include "opal/sys/files.h"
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

/* A line is a task: its host, its cpus by the system's numbers, and perhaps its memory's place. */
static bool read_task(void *context, char *line, size_t number, problem_t *problem)
{
    strv_t words = strv_split(line, " \t");
    host_entry_t *entry =
        words.count > 0 ? (host_entry_t *) allocation_find(context, words.items[0]) : NULL;
    hwloc_cpuset_t cpus = words.count > 1 ? cpuset_from_text(words.items[1]) : NULL;
    bool ok =
        words.count < 2 || cpus ||
        refuse(problem, "expected cpus such as 0,1 after the host, not \"%s\"", words.items[1]);
    if (entry && cpus) {
        for (char *comma = words.items[1]; (comma = strchr(comma, ','));)
            *comma = '+';
        char *list = xasprintf("%s%s%s",
                               entry->binding ? entry->binding : "user:", entry->binding ? "," : "",
                               words.items[1]);
        entry->slots = entry->binding ? entry->slots + 1 : 1;
        free(entry->binding);
        entry->binding = list;
    }
    hwloc_bitmap_free(cpus);
    strv_clear(&words);
    return ok;
}

/* The file is empty unless the job has asked for affinity. */
static bool read_affinity(allocation_t *allocation, problem_t *problem)
{
    const char *path = getenv("LSB_AFFINITY_HOSTFILE");
    return !path || !*path ||
           lines_read(path, "LSB_AFFINITY_HOSTFILE", read_task, allocation, problem);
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
    return (ok && read_affinity(allocation, problem) &&
            allocation_grant(allocation, "LSF", problem)) ||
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
