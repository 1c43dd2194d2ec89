/* Takes hosts and slots from the parallel environment of the Grid Engine job that mpirun runs in.
 */
#include "opal/mca/components.h"
#include "opal/sys/files.h"
#include "orte/mca/ras/base/ras.h"

static const char *job_id(void)
{
    return getenv("SGE_ROOT") && getenv("PE_HOSTFILE") ? getenv("JOB_ID") : NULL;
}

/* "HOST SLOTS QUEUE PROCESSORS". A host has a line for each of its queues. */
static bool read_line(void *allocation, char *line, size_t number, problem_t *problem)
{
    strv_t words = strv_split(line, " \t");
    bool ok = allocation_add(allocation, words.items[0], words.items[1], problem);
    strv_clear(&words);
    return ok;
}

static bool read_allocation(allocation_t *allocation, problem_t *problem)
{
    return !job_id() ||
           (lines_read(getenv("PE_HOSTFILE"), "PE_HOSTFILE", read_line, allocation, problem) &&
            allocation_grant(allocation, "Grid Engine", problem)) ||
           refuse(problem, "%s; to ignore Grid Engine, pass --mca ras ^gridengine", problem->text);
}

static bool describes_host(const char *entry)
{
    static const char *const of_host[] = {"SGE_BINDING", "SGE_JOB_SPOOL_DIR", "SGE_HGR_*", "QUEUE",
                                          NULL};
    return env_entry_matches_any(entry, of_host);
}

static const scheduler_t scheduler = {
    .title = "Grid Engine", .job_id = job_id, .describes_host = describes_host};

ROLLCALL_DESCRIPTOR = {
    ROLLCALL_COMPONENT("ras", "gridengine"),
    .priority = 40,
    .enabled = true,
    .description = "Takes hosts and slots from a Grid Engine job",
    .params = {NEEDS_VARIABLES("PE_HOSTFILE")},
};

ROLLCALL_MODULE(ras_module_t) = {.read_allocation = read_allocation, .scheduler = &scheduler};
