/* Takes hosts and slots from the Slurm allocation that mpirun runs in. */
#include <unistd.h>

#include "opal/mca/components.h"
#include "opal/util/bounds.h"
#include "opal/util/hostlist.h"
#include "opal/util/text.h"
#include "orte/mca/ras/base/ras.h"
#include "orte/mca/ras/slurm/allocation.h"
#include "orte/mca/ras/slurm/control.h"
#include "orte/mca/ras/slurm/variables.h"

static bool is_in_step(void)
{
    return getenv("SLURM_STEP_ID") || getenv("SLURM_STEPID");
}

/* Inside a step the task counts are the step's own, so the job's CPUs are counted instead. */
static uint32_t *read_slots(int group, size_t count, uint32_t width)
{
    const char *tasks = slurm_group_value("SLURM_TASKS_PER_NODE", group);
    uint32_t *cpus = slurm_parse_counts(slurm_group_value("SLURM_JOB_CPUS_PER_NODE", group), count);
    bool is_interactive_step =
        strtoul(slurm_group_value("SLURM_STEP_ID", -1), NULL, 10) > INT32_MAX;
    bool is_whole_job = !is_in_step() || is_interactive_step;
    uint32_t *slots = is_whole_job || !cpus ? slurm_parse_counts(tasks, count) : NULL;
    if (slots || !cpus) {
        free(cpus);
        return slots;
    }
    for (size_t i = 0; i < count; i++)
        cpus[i] = MAX(cpus[i] / MAX(width, 1), 1);
    return cpus;
}

static bool read_group(int group, hosts_t *hosts, problem_t *problem)
{
    const char *list = slurm_group_value("SLURM_JOB_NODELIST", group);
    host_entry_t entry = {.counted = true, .origin = "the Slurm allocation"};
    parse_count(slurm_group_value("SLURM_CPUS_PER_TASK", group), 1, MAX_RANKS, &entry.width);
    strv_t names = {0};
    uint32_t *slots = NULL;
    bool ok = hostlist_expand(*list ? list : slurm_group_value("SLURM_NODELIST", group), &names,
                              problem) ||
              refuse(problem, "SLURM_JOB_NODELIST: %s", problem->text);
    if (ok && (names.count == 0 || !(slots = read_slots(group, names.count, entry.width))))
        ok = refuse(problem,
                    "neither SLURM_TASKS_PER_NODE (\"%s\") nor SLURM_JOB_CPUS_PER_NODE has a count "
                    "for each of the job's %zu nodes; "
                    "to ignore Slurm, pass --mca ras ^slurm --mca plm ssh",
                    slurm_group_value("SLURM_TASKS_PER_NODE", group), names.count);
    for (size_t i = 0; ok && i < names.count; i++) {
        entry.slots = slots[i];
        if (entry.slots > 0)
            ok = hosts_add_spec(hosts, names.items[i], &entry, problem);
    }
    free(slots);
    strv_clear(&names);
    return ok;
}

static bool read_allocation(allocation_t *allocation, problem_t *problem)
{
    if (!slurm_job_id())
        return true;
    int groups = slurm_group_count();
    for (int group = groups ? 0 : -1; group < groups; group++)
        if (!read_group(group, &allocation->hosts, problem))
            return false;
    allocation->scheduler = "Slurm";
    allocation->own_node = getenv("SLURMD_NODENAME");
    allocation->holds_own_node = allocation->own_node && !is_in_step();
    return true;
}

static const char *enclosing_job_id(void)
{
    return getenv("SLURM_JOB_ID");
}

/* The address is the switches from the top down and then the node, with dots between. */
static char *switch_name(const strv_t *own)
{
    const char *address = env_get(own, "SLURM_TOPOLOGY_ADDR"),
               *node = env_get(own, "SLURMD_NODENAME");
    size_t length = address ? strlen(address) : 0, tail = node ? strlen(node) + 1 : 0;
    return node && length > tail ? xstrndup(address, length - tail) : NULL;
}

static bool list_jobs(const char *id, strv_t *argv)
{
    if ((id && (!*id || id[strspn(id, "0123456789_+")])) ||
        !child_program_exists("squeue", getenv("PATH")))
        return false;
    split_words("squeue --noheader --all --states=RUNNING,SIGNALING '--format=%A %i %B'", argv);
    strv_take(argv, id ? xasprintf("--jobs=%s", id) : xasprintf("--user=%u", geteuid()));
    return true;
}

static void enter_job(const char *id, const char *host, entry_input_t input, strv_t *argv)
{
    split_words("srun --quiet --overlap --immediate=10 --mpi=none --cpu-bind=none --nodes=1 "
                "--ntasks=1 --job-name=rollcall --chdir=/",
                argv);
    strv_addf(argv, "--jobid=%s", id);
    strv_addf(argv, "--nodelist=%s", host);
    strv_add(argv, input == ENTER_WITH_TERMINAL ? "--pty"
                   : input == ENTER_WITH_STDIN  ? "--unbuffered"
                                                : "--input=none");
}

static const scheduler_t slurm = {
    .title = "Slurm",
    .grace_setting = "KillWait",
    .job_id = enclosing_job_id,
    .describes_job = slurm_describes_job,
    .describes_host = slurm_describes_host,
    .set_job_variables = slurm_set_job_variables,
    .set_rank_variables = slurm_set_rank_variables,
    .switch_name = switch_name,
    .list_jobs = list_jobs,
    .enter_job = enter_job,
    .has_sent = slurm_has_sent,
    .ask_state = slurm_ask_state,
};

ROLLCALL_DESCRIPTOR = {
    ROLLCALL_COMPONENT("ras", "slurm"),
    .priority = 50,
    .enabled = true,
    .description = "Takes hosts and slots from a Slurm allocation",
    .params = {NEEDS_VARIABLES("SLURM*")},
};

ROLLCALL_MODULE(ras_module_t) = {.read_allocation = read_allocation, .scheduler = &slurm};
