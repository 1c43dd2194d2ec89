/* Starts each daemon as a task of the PBS job, with pbs_tmrsh. That takes a program and its
 * arguments, with no shell, and needs the job's node file, which only the first host is sure to
 * have. */
#include "opal/mca/components.h"
#include "orte/mca/plm/base/plm.h"

static char *find_agent(void)
{
    return launcher_find_agent(
        "pbs_tmrsh", xasprintf("%s/bin", getenv("PBS_EXEC") ? getenv("PBS_EXEC") : "/opt/pbs"));
}

static void start(launcher_t *launcher, const fleet_t *fleet, const strv_t *env, uint32_t daemon)
{
    strv_t argv = {0};
    strv_take(&argv, find_agent());
    strv_add(&argv, fleet_name(fleet, daemon));
    launcher_add_daemon_words(launcher, daemon, &argv);
    launcher_run(launcher, daemon, &argv);
    strv_clear(&argv);
}

ROLLCALL_DESCRIPTOR = {
    ROLLCALL_COMPONENT("plm", "pbs"),
    .priority = 40,
    .enabled = true,
    .description = "Starts daemons with pbs_tmrsh inside a PBS job",
    .params = {NEEDS_VARIABLES("PBS_JOBID")},
};

ROLLCALL_MODULE(plm_module_t) = {.style = PLM_TREE,
                                 .find_agent = find_agent,
                                 .start = start,
                                 .ras = "pbs",
                                 .is_flat = true,
                                 .lacks_stdin = true};
