/* Starts each daemon as a task of the LSF job, with blaunch. Its stdin is not relied on. */
#include "opal/mca/components.h"
#include "orte/mca/plm/base/plm.h"

static char *find_agent(void)
{
    return launcher_find_agent("blaunch",
                               xstrdup(getenv("LSF_BINDIR") ? getenv("LSF_BINDIR") : ""));
}

static void start(launcher_t *launcher, const fleet_t *fleet, const strv_t *env, uint32_t daemon)
{
    strv_t argv = {0};
    strv_take(&argv, find_agent());
    strv_add(&argv, "-n");
    strv_add(&argv, fleet_name(fleet, daemon));
    launcher_add_daemon_command(launcher, daemon, &argv);
    launcher_run(launcher, daemon, &argv);
    strv_clear(&argv);
}

ROLLCALL_DESCRIPTOR = {
    ROLLCALL_COMPONENT("plm", "lsf"),
    .priority = 40,
    .enabled = true,
    .description = "Starts daemons with blaunch inside an LSF job",
    .params = {NEEDS_VARIABLES("LSB_JOBID")},
};

ROLLCALL_MODULE(plm_module_t) = {.style = PLM_TREE,
                                 .find_agent = find_agent,
                                 .start = start,
                                 .ras = "lsf",
                                 .is_flat = true,
                                 .lacks_stdin = true};
