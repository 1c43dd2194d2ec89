/* Says so when mpirun is in a job of a scheduler whose allocation no other component can read. */
#include <rollcall/mca.h>

#include "opal/util/log.h"
#include "orte/mca/ras/base/ras.h"

static const struct {
    const char *variable, *title, *cure;
} schedulers[] = {
    {"FLUX_URI", "Flux", "-H \"$(flux hostlist instance)\""},
    {"FLUX_JOB_ID", "Flux", "-H \"$(flux hostlist instance)\""},
    {"_CONDOR_NPROCS", "HTCondor", "--hostfile"},
    {"OAR_NODEFILE", "OAR", "--hostfile $OAR_NODEFILE --mca plm_rsh_agent oarsh"},
    {"COBALT_NODEFILE", "Cobalt", "--hostfile $COBALT_NODEFILE"},
    {"LOADL_STEP_ID", "LoadLeveler", "--hostfile $LOADL_HOSTFILE"},
    {"PJM_JOBID", "Fujitsu TCS", "--hostfile"},
};

static bool read_allocation(allocation_t *allocation, problem_t *problem)
{
    for (size_t i = 0; !allocation->has_named_hosts && i < COUNT_OF(schedulers); i++) {
        if (getenv(schedulers[i].variable)) {
            log_notice("Rollcall cannot read the allocation of this %s job, so it uses only this "
                       "host; name the hosts with %s",
                       schedulers[i].title, schedulers[i].cure);
            break;
        }
    }
    return true;
}

ROLLCALL_DESCRIPTOR = {
    ROLLCALL_COMPONENT("ras", "unsupported"),
    .priority = 5,
    .enabled = true,
    .description = "Warns inside a job of Flux, or of another scheduler that has no component",
};

ROLLCALL_MODULE(ras_module_t) = {.read_allocation = read_allocation};
