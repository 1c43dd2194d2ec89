/* Starts each daemon as a task of the Grid Engine job, with qrsh -inherit, as a tree. */
#include "opal/mca/components.h"
#include "orte/mca/plm/base/plm.h"

/* A job's PATH need not have it. */
static char *find_agent(void)
{
    const char *root = getenv("SGE_ROOT"), *architecture = getenv("ARC");
    return launcher_find_agent(
        "qrsh", xasprintf("%s/bin/%s", root ? root : "", architecture ? architecture : ""));
}

static void start(launcher_t *launcher, const fleet_t *fleet, const strv_t *env, uint32_t daemon)
{
    strv_t argv = {0};
    strv_take(&argv, find_agent());
    strv_add(&argv, "-inherit");
    strv_add(&argv, "-V");
    strv_add(&argv, fleet_name(fleet, daemon));
    launcher_add_daemon_command(launcher, daemon, &argv);
    launcher_run(launcher, daemon, &argv);
    strv_clear(&argv);
}

ROLLCALL_DESCRIPTOR = {
    ROLLCALL_COMPONENT("plm", "gridengine"),
    .priority = 40,
    .enabled = true,
    .description = "Starts daemons with qrsh inside a Grid Engine job",
    .params = {NEEDS_VARIABLES("PE_HOSTFILE")},
};

ROLLCALL_MODULE(plm_module_t) = {
    .style = PLM_TREE, .find_agent = find_agent, .start = start, .ras = "gridengine"};
