/* Takes hosts and slots from the PBS or Torque job that mpirun runs in. */
#include "opal/mca/components.h"
#include "orte/mca/ras/base/ras.h"

static const char *job_id(void)
{
    return getenv("PBS_ENVIRONMENT") && getenv("PBS_NODEFILE") ? getenv("PBS_JOBID") : NULL;
}

static bool read_allocation(allocation_t *allocation, problem_t *problem)
{
    return !job_id() ||
           (allocation_read_file(allocation, "PBS_NODEFILE", problem) &&
            allocation_grant(allocation, "PBS", problem)) ||
           refuse(problem, "%s; to ignore PBS, pass --mca ras ^pbs", problem->text);
}

static bool describes_host(const char *entry)
{
    static const char *const of_host[] = {"PBS_NODENUM", "PBS_VNODENUM", "PBS_TASKNUM",
                                          "PBS_MOMPORT", "NCPUS",        NULL};
    return env_entry_matches_any(entry, of_host);
}

static const scheduler_t scheduler = {
    .title = "PBS", .job_id = job_id, .describes_host = describes_host, .tracks_sessions = true};

ROLLCALL_DESCRIPTOR = {
    ROLLCALL_COMPONENT("ras", "pbs"),
    .priority = 40,
    .enabled = true,
    .description = "Takes hosts and slots from a PBS or Torque job",
    .params = {NEEDS_VARIABLES("PBS_JOBID")},
};

ROLLCALL_MODULE(ras_module_t) = {.read_allocation = read_allocation, .scheduler = &scheduler};
