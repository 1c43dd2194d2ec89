#include "orte/odls/environment.h"

#include "opal/util/text.h"
#include "orte/libraries/variables.h"
#include "orte/mca/ras/base/scheduler.h"

/* Those of a launcher around us, which describe some other process. */
/* clang-format off */
static const char *const stale[] = {
    "PMIX_NAMESPACE", "PMIX_RANK", "PMIX_ID", "PMIX_VERSION", "PMIX_SERVER_*", "PMIX_SYSTEM_TMPDIR",
    "PMIX_DSTORE_*", "PMIX_PTL_MODULE",
    "PMI_FD", "PMI_PORT", "PMI_ID", "PMI_RANK", "PMI_SIZE", "PMI_SPAWNED", "PMI_JOBID",
    OPEN_MPI_LAUNCHER_VARIABLES, NULL};
/* clang-format on */

const char *const launch_host_variables[] = {"PORT",
                                             "ROCR_VISIBLE_DEVICES",
                                             "HIP_VISIBLE_DEVICES",
                                             "CUDA_VISIBLE_DEVICES",
                                             "GPU_DEVICE_ORDINAL",
                                             "ZE_AFFINITY_MASK",
                                             NULL};

bool environment_is_local(const char *entry)
{
    /* clang-format off */
    static const char *const local[] = {
        /* The host, the account and the shell */
        "HOSTNAME", "HOST", "HOME", "USER", "LOGNAME", "MAIL", "SHELL", "PWD", "OLDPWD", "SHLVL", "_",
        /* Sockets and credentials of one login */
        "SSH_*", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "KRB5CCNAME", "XDG_RUNTIME_DIR",
        "XDG_SESSION_*", "DBUS_SESSION_BUS_ADDRESS", "TMUX", "TMUX_PANE", "STY",
        /* Its scratch space, its devices and its address */
        "TMPDIR", "TMP", "TEMP", "NVIDIA_VISIBLE_DEVICES", "ROLLCALL_MCA_oob_tcp_advertise",
        NULL};
    /* clang-format on */
    return env_entry_matches_any(entry, local) ||
           env_entry_matches_any(entry, launch_host_variables) ||
           env_entry_matches_any(entry, stale) || schedulers_describe_host(entry);
}

static void put_in_front(strv_t *env, const char *name, const char *prefix, const char *suffix)
{
    const char *old = env_get(env, name);
    env_setf(env, name, "%s%s%s%s", prefix, suffix, old && *old ? ":" : "", old ? old : "");
}

static void take_launch_host_values(const job_t *job, strv_t *env)
{
    for (const char *const *name = launch_host_variables; *name; name++)
        env_unset(env, *name);
    env_merge(env, &job->launch_host_env);
}

/* From the weakest source to the strongest. */
static strv_t inherit(const rank_setting_t *setting, const program_t *program)
{
    const job_t *job = setting->job;
    const scheduler_t *scheduler = scheduler_named(job->options.scheduler);
    strv_t env = {0};
    strv_extend(&env, setting->inherited->items);
    env_merge(&env, &job->forwarded);
    if (setting->self == setting->fleet->launch_daemon)
        take_launch_host_values(job, &env);
    if (scheduler && scheduler->set_job_variables)
        scheduler->set_job_variables(&(task_layout_t){.job = job,
                                                      .fleet = setting->fleet,
                                                      .self = setting->self,
                                                      .own = setting->inherited},
                                     &env);
    env_merge(&env, &program->env);
    for (const char *const *pattern = stale; *pattern; pattern++)
        env_unset(&env, *pattern);
    return env;
}

strv_t environment_for_program(const rank_setting_t *setting, const program_t *program,
                               const char *wdir)
{
    const job_t *job = setting->job;
    strv_t env = inherit(setting, program);
    if (job->options.prefix) {
        put_in_front(&env, "PATH", job->options.prefix, "/bin");
        put_in_front(&env, "LD_LIBRARY_PATH", job->options.prefix, "/lib");
    }
    if (program->path)
        put_in_front(&env, "PATH", program->path, "");
    uint32_t local_size = roster_count(&job->roster, setting->self);
    env_set(&env, "PWD", wdir);
    env_setf(&env, "OMPI_COMM_WORLD_SIZE", "%u", job->map.size);
    env_setf(&env, "OMPI_UNIVERSE_SIZE", "%u", job->universe_size);
    env_setf(&env, "OMPI_COMM_WORLD_LOCAL_SIZE", "%u", local_size);
    env_setf(&env, "MPI_LOCALNRANKS", "%u", local_size);
    env_setf(&env, "ROLLCALL_HOST_INDEX", "%u", roster_position(&job->roster, setting->self));
    env_setf(&env, "ROLLCALL_HOST_COUNT", "%zu", job->roster.host_count);
    env_setf(&env, "ROLLCALL_RESTART_COUNT", "%u", job->numbering.restart_count);
    open_mpi_set_variables(job, program, setting->fleet->id.text, &env);
    return env;
}

void environment_add_rank(const rank_setting_t *setting, uint32_t local_rank, strv_t *env)
{
    const job_t *job = setting->job;
    uint32_t rank = roster_ranks(&job->roster, setting->self)[local_rank];
    env_setf(env, "OMPI_COMM_WORLD_RANK", "%u", rank);
    env_setf(env, "OMPI_COMM_WORLD_LOCAL_RANK", "%u", local_rank);
    env_setf(env, "OMPI_COMM_WORLD_NODE_RANK", "%u", setting->first_node_rank + local_rank);
    env_setf(env, "MPI_LOCALRANKID", "%u", local_rank);
    const scheduler_t *scheduler = scheduler_named(job->options.scheduler);
    if (scheduler && scheduler->set_rank_variables)
        scheduler->set_rank_variables(rank, local_rank, env);
    if (*map_gpus(&job->map, rank))
        gpus_narrow(setting->gpus, map_gpus(&job->map, rank), env);
}
