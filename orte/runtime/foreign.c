#include "orte/runtime/foreign.h"

#include <glob.h>

#include "opal/sys/blocking.h"
#include "opal/util/log.h"
#include "opal/util/text.h"

static const char *const aliases[][2] = {
    {"plm_ssh_agent", "plm_rsh_agent"},
    {"orte_rsh_agent", "plm_rsh_agent"},
    {"plm_ssh_args", "plm_rsh_args"},
    {"plm_ssh_no_tree_spawn", "plm_rsh_no_tree_spawn"},
    {"plm_ssh_num_concurrent", "plm_rsh_num_concurrent"},
    {"orte_startup_timeout", "plm_launch_timeout"},
    {"orte_default_hostfile", "ras_default_hostfile"},
    {"prte_default_hostfile", "ras_default_hostfile"},
    {"rmaps_base_mapping_policy", "rmaps_default_mapping_policy"},
    {"rmaps_base_ranking_policy", "rmaps_default_ranking_policy"},
    {"hwloc_base_binding_policy", "hwloc_default_binding_policy"},
    {"orte_abort_on_non_zero_status", "errmgr_abort_on_nonzero_status"},
    {"orte_allowed_exit_without_sync", "errmgr_allow_exit_without_sync"},
    {"orte_set_default_slots", "ras_default_slots"},
    {"prte_set_default_slots", "ras_default_slots"},
    {"orte_keep_fqdn_hostnames", "ras_keep_fqdn_hostnames"},
    {"prte_keep_fqdn_hostnames", "ras_keep_fqdn_hostnames"},
    {"rmaps_default_inherit", "rmaps_base_inherit"},
    {"orte_launch_agent", "plm_launch_agent"},
    {"prte_launch_agent", "plm_launch_agent"},
    {"hwloc_base_mem_alloc_policy", "hwloc_membind"},
    {"hwloc_default_mem_alloc_policy", "hwloc_membind"},
    {"orte_base_help_aggregate", "iof_help_aggregate"},
    {"prte_base_help_aggregate", "iof_help_aggregate"},
    {"opal_base_help_aggregate", "iof_help_aggregate"},
    {"prte_if_include", "oob_tcp_if_include"},
    {"prte_if_exclude", "oob_tcp_if_exclude"},
};

static const char *const needless[] = {"orte_execute_quiet",
                                       "orte_leave_session_attached",
                                       "orte_forward_job_control",
                                       "plm_rsh_disable_qrsh",
                                       "plm_ssh_disable_qrsh",
                                       "plm_rsh_assume_same_shell",
                                       "plm_rsh_pass_environ_mca_params",

                                       "routed",
                                       "oob",
                                       NULL};

/* In a list of plm or ras components. */
static const char *translate_components(const char *framework, const char *list)
{
    static const char *const renamed[][3] = {
        {"plm", "rsh", "ssh"},        {"plm", "isolated", "ssh"},   {"plm", "fork", "ssh"},
        {"plm", "tm", "pbs"},         {"plm", "sge", "gridengine"}, {"ras", "tm", "pbs"},
        {"ras", "sge", "gridengine"}, {"ras", "user", "hostfile"}};
    static char *translated;
    strv_t names = strv_split(list + (*list == '^'), ",");
    for (size_t i = 0; i < names.count; i++)
        for (size_t j = 0; j < COUNT_OF(renamed); j++)
            if (same_text(framework, renamed[j][0]) && same_text(names.items[i], renamed[j][1]))
                replace_text(&names.items[i], renamed[j][2]);
    char *joined = strv_join(&names, ",");
    free(translated);
    translated = xasprintf("%s%s", *list == '^' ? "^" : "", joined);
    free(joined);
    strv_clear(&names);
    return translated;
}

static bool disables_qrsh(const char *name, const char *value)
{
    bool is_on = false;
    return (same_text(name, "plm_rsh_disable_qrsh") || same_text(name, "plm_ssh_disable_qrsh")) &&
           parse_bool(value, &is_on) && is_on;
}

void foreign_translate(const char **name, const char **value)
{
    for (size_t i = 0; i < COUNT_OF(aliases); i++)
        if (same_text(*name, aliases[i][0]))
            *name = aliases[i][1];
    if (same_text(*name, "plm") || same_text(*name, "ras"))
        *value = translate_components(*name, *value);
    if (same_text(*name, "rmaps") && same_text(*value, "seq")) {
        *name = "rmaps_sequential";
        *value = "true";
    }
    if (disables_qrsh(*name, *value)) {
        *name = "plm";
        *value = "^gridengine";
    }
    if (same_text(*name, "routed") && same_text(*value, "direct")) {
        *name = "plm_rsh_no_tree_spawn";
        *value = "true";
    }
}

bool foreign_is_open_mpis_path(const char *name, const char *value)
{
    strv_t folders = strv_split(same_text(name, "mca_base_component_path") ? value : "", ":");
    glob_t found = {0};
    bool is_theirs = false;
    for (size_t i = 0; i < folders.count && !is_theirs; i++) {
        char *pattern = xasprintf("%s/mca_{pml,btl,mtl,coll,osc}_*.so", folders.items[i]);
        call_note_path(folders.items[i]);
        is_theirs = glob(pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &found) == 0;
        globfree(&found);
        free(pattern);
    }
    strv_clear(&folders);
    return is_theirs;
}

bool foreign_is_needless(const char *name)
{
    return env_entry_matches_any(name, needless);
}

bool foreign_is_for_launcher(const char *name)
{
    static const char *const launchers[] = {"plm_*",
                                            "ras_*",
                                            "rmaps*",
                                            "routed_*",
                                            "grpcomm_*",
                                            "dataplane_*",
                                            "oob_*",
                                            "errmgr*",
                                            "odls*",
                                            "iof*",
                                            "rtc*",
                                            "state*",
                                            "rml*",
                                            "hwloc_default_*",
                                            "orte_*",
                                            "prte_*",
                                            "hwloc_base_cpu_*",
                                            "hwloc_base_report_bindings",
                                            NULL};
    /* An mpirun around us gives these to its ranks, and we may be one of those. */
    static const char *const inherited[] = {"orte_bound_at_launch", "orte_precondition_transports",
                                            "orte_ess_*",           "orte_hnp_uri",
                                            "orte_orte_hnp_uri",    NULL};
    return env_entry_matches_any(name, launchers) && !env_entry_matches_any(name, inherited);
}

bool foreign_is_for_library(const char *name)
{
    static const char *const libraries[] = {
        "pml*",  "btl*",  "mtl*",    "bml*",   "coll*",  "osc*",  "io",    "io_*",
        "fs*",   "op",    "op_*",    "opal_*", "ompi_*", "mpi_*", "pmix*", "ess*",
        "smsc*", "spml*", "rcache*", "mpool*", "topo*",  "part*", "hook*", NULL};
    return env_entry_matches_any(name, libraries);
}

static const struct {
    const char *variable, *param; /* NULL for one that cannot be honoured */
    bool is_set_by_schedulers;
} hydra_variables[] = {
    {"HYDRA_BOOTSTRAP_EXEC", "plm_rsh_agent", false},
    {"HYDRA_LAUNCHER_EXEC", "plm_rsh_agent", false},
    {"HYDRA_LAUNCHER_EXTRA_ARGS", "plm_rsh_args", true},
    {"HYDRA_LAUNCH_EXTRA_ARGS", "plm_rsh_args", false},
    {"HYDRA_LAUNCHER", "plm", false},
    {"HYDRA_BOOTSTRAP", "plm", true},
    {"HYDRA_RMK", "ras", false},
    {"HYDRA_IFACE", "oob_tcp_if_include", false},
    {"HYDRA_BINDING", "hwloc_default_binding_policy", false},
    {"HYDRA_MAPPING", "rmaps_default_mapping_policy", false},
    {"HYDRA_MEMBIND", "hwloc_membind", false},
    {"HYDRA_ENV", "odls_forward_env", false},
    {"HYDRA_CONFIG_FILE", NULL, false},
    {"MPIEXEC_PORT_RANGE", NULL, false},
    {"MPIEXEC_PORTRANGE", NULL, false},
};

/* Sites set these for all their users, so they do not bring Hydra's habits. */
static const char *const intel_variables[][2] = {
    {"I_MPI_HYDRA_BOOTSTRAP", "plm"},
    {"I_MPI_HYDRA_BOOTSTRAP_EXEC", "plm_rsh_agent"},
    {"I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS", "plm_rsh_args"},
    {"I_MPI_HYDRA_RMK", "ras"},
    {"I_MPI_HYDRA_IFACE", "oob_tcp_if_include"},
    {"I_MPI_JOB_STARTUP_TIMEOUT", "plm_launch_timeout"},
};

bool foreign_knows_variable(const char *entry)
{
    for (size_t i = 0; i < COUNT_OF(intel_variables); i++)
        if (env_entry_matches(entry, intel_variables[i][0]))
            return true;
    return false;
}

static bool names_unknown_scheduler(const char *variable, const char *value)
{
    return strstr(variable, "HYDRA_RMK") &&
           !env_entry_matches_any(value,
                                  (const char *[]){"user", "slurm", "pbs", "lsf", "sge", NULL});
}

/* A scheduler's launcher is used anyway in its jobs, and cannot be outside them. */
static void read_intel_variables(hydra_variable_fn *take, void *context)
{
    static const char *const agents[] = {"ssh", "rsh", "fork", NULL}, *const schedulers[] = {
                                                                          "slurm", "pbs", "pbsdsh",
                                                                          "lsf",   "sge", NULL};
    const char *bootstrap = getenv("I_MPI_HYDRA_BOOTSTRAP");
    bool uses_agent = !bootstrap || !*bootstrap || env_entry_matches_any(bootstrap, agents);
    for (size_t i = 0; i < COUNT_OF(intel_variables); i++) {
        const char *name = intel_variables[i][0], *value = getenv(name);
        if (!value || !*value || same_text(value, "--external-launcher") ||
            (value == bootstrap && env_entry_matches_any(value, schedulers)))
            continue;
        if ((strstr(name, "BOOTSTRAP") && !uses_agent) || names_unknown_scheduler(name, value))
            log_notice("%s=%s has no effect in Rollcall", name, value);
        else
            take(context, name, intel_variables[i][1], value);
        if (value == bootstrap && same_text(value, "rsh"))
            take(context, name, "plm_rsh_agent", value);
    }
}

void foreign_read_hydra_variables(hydra_variable_fn *take, void *context)
{
    read_intel_variables(take, context);
    for (size_t i = 0; i < COUNT_OF(hydra_variables); i++) {
        const char *name = hydra_variables[i].variable, *value = getenv(name);
        if (value && same_text(name, "HYDRA_ENV") && same_text(value, "system"))
            value = "all";
        if (value && (!hydra_variables[i].param || names_unknown_scheduler(name, value)))
            log_notice(
                "%s=%s has no effect in Rollcall; `rollcall info` lists the parameters that do",
                name, value);
        else if (value && !strstr(value, "--external-launcher")) /* that is for srun, not ssh */
            take(context, name, hydra_variables[i].param, value);
    }
}

bool foreign_is_set_for_hydra(bool under_scheduler)
{
    for (size_t i = 0; i < COUNT_OF(hydra_variables); i++)
        if (hydra_variables[i].param && getenv(hydra_variables[i].variable) &&
            !(under_scheduler && hydra_variables[i].is_set_by_schedulers))
            return true;
    return false;
}
