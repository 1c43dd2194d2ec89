/* Takes hosts from the default host file, when neither a scheduler nor the command line names any.
 */
#include "orte/job/hostfile.h"
#include "opal/mca/params.h"
#include "orte/mca/ras/base/ras.h"

static bool read_allocation(allocation_t *allocation, problem_t *problem)
{
    const char *path = allocation->params->ras_default_hostfile;
    if (!*path)
        path = getenv("HYDRA_HOST_FILE");
    return !path || !*path || hostfile_read(path, &allocation->hosts, problem);
}

ROLLCALL_DESCRIPTOR = {
    ROLLCALL_COMPONENT("ras", "hostfile"),
    .priority = 10,
    .enabled = true,
    .description = "Takes hosts and slots from the default host file",
};

ROLLCALL_MODULE(ras_module_t) = {.read_allocation = read_allocation};
