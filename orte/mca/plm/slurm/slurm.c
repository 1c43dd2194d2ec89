/* Starts the daemons of a Slurm allocation with srun, each with all of its node's resources. */
#include "opal/mca/params.h"
#include "opal/util/children.h"
#include "opal/util/hostlist.h"
#include "opal/util/text.h"
#include "orte/hardware/gpus.h"
#include "orte/mca/plm/base/plm.h"
#include "orte/mca/ras/slurm/allocation.h"

enum { QUERY_SECONDS = 20 };

typedef struct {
    launcher_t *launcher;
    const fleet_t *fleet;
    strv_t env;
    bool external; /* srun has --external-launcher */
    bool has_gpus;
    hosts_t gpus; /* each node's count, kept in `slots` */
} launch_t;

static const char *job_id(void)
{
    const char *leader = getenv("SLURM_JOB_ID_HET_GROUP_0");
    return leader ? leader : slurm_job_id();
}

static bool is_usable(void)
{
    return slurm_job_id() != NULL;
}

/* srun reads dozens of variables as options, and many would shrink or break the step. */
static strv_t clean_environment(const strv_t *env)
{
    static const char *const kept[] = {"SLURM_CONF",   "SLURM_CONF_SERVER", "SLURM_JWT",
                                       "SLURM_SACK_*", "PMIX_MCA_*",        NULL};
    static const char *const dropped[] = {"SLURM*",
                                          "SRUN_*",
                                          "PMIX_*",
                                          "PMI_*",
                                          "PORT",
                                          "GPU_DEVICE_ORDINAL",
                                          "ROLLCALL_MCA_oob_tcp_advertise",
                                          NULL};
    strv_t clean = {0};
    for (size_t i = 0; i < env->count; i++) {
        const char *entry = env->items[i];
        if (env_entry_matches_any(entry, kept) ||
            !(env_entry_matches_any(entry, dropped) || env_entry_matches_any(entry, gpu_variables)))
            strv_add(&clean, entry);
    }
    return clean;
}

static void run_step(const launch_t *launch, const strv_t *nodes, int group, const char *gpu_option)
{
    strv_t argv =
        strv_split("srun --ntasks-per-node=1 --mpi=none --cpu-bind=none --export=ALL --input=all "
                   "--kill-on-bad-exit=0 --no-kill --wait=0 --job-name=rollcalld",
                   " ");
    char *list = strv_join(nodes, ",");
    strv_addf(&argv, "--jobid=%s", job_id());
    strv_addf(&argv, "--nodes=%zu", nodes->count);
    strv_addf(&argv, "--ntasks=%zu", nodes->count);
    strv_addf(&argv, "--nodelist=%s", list);
    if (group >= 0)
        strv_addf(&argv, "--het-group=%d", group);
    split_words(launch->external ? "--external-launcher" : "--overlap --whole --mem=0", &argv);
    split_words(gpu_option, &argv);
    split_words(param_text("plm_slurm_args"), &argv);
    strv_add(&argv, launch->fleet->daemon_path);
    launcher_run(launch->launcher, DAEMON_ALL, &argv, &launch->env);
    free(list);
    strv_clear(&argv);
}

static uint32_t gpus_on(const launch_t *launch, const char *node)
{
    const host_entry_t *entry = hosts_find(&launch->gpus, node);
    return entry ? entry->slots : 0;
}

/* A step that names no GPUs gets the job's request for each task, not all that the node has. One
 * count for several nodes is refused when the job's counts differ, so then each gets its own srun.
 */
static void run_steps(const launch_t *launch, const strv_t *nodes, int group)
{
    bool even = true;
    for (size_t i = 1; i < launch->gpus.count; i++)
        even &= launch->gpus.items[i]->slots == launch->gpus.items[0]->slots;
    char option[32];
    for (size_t i = 0; i < (even ? 1 : nodes->count); i++) {
        uint32_t count = gpus_on(launch, nodes->items[i]);
        snprintf(option, sizeof option,
                 count == 0 ? "%.0u"
                 : even     ? "--gres=gpu:%u"
                            : "--gpus=%u",
                 count);
        run_step(launch, even ? nodes : &(strv_t){nodes->items + i, 1}, group, option);
    }
}

static void run_group(const launch_t *launch, int group, hosts_t *started)
{
    hosts_t members = {0};
    if (group >= 0)
        hosts_add_list(&members, slurm_group_value("SLURM_JOB_NODELIST", group), NULL,
                       &(problem_t){0});
    strv_t nodes = {0};
    for (uint32_t daemon = 1; daemon < launch->fleet->tree.size; daemon++) {
        char *name = launch->fleet->hosts[daemon].name;
        if ((group < 0 || hosts_find(&members, name)) && !hosts_find(started, name)) {
            strv_add(&nodes, name);
            hosts_add(started, &(host_entry_t){.name = name});
        }
    }
    if (nodes.count > 0)
        run_steps(launch, &nodes, group);
    strv_clear(&nodes);
    hosts_clear(&members);
}

static void run_all(launch_t *launch)
{
    hosts_t started = {0};
    int groups = slurm_group_count();
    for (int group = groups ? 0 : -1; group < groups; group++)
        run_group(launch, group, &started);
    hosts_clear(&started);
    hosts_clear(&launch->gpus);
    strv_clear(&launch->env);
    free(launch);
}

static void on_job_details(void *context, const char *output)
{
    launch_t *launch = context;
    slurm_parse_gpu_counts(output ? output : "", &launch->gpus);
    run_all(launch);
}

static bool job_has_gpus(const strv_t *env)
{
    static const char *const signs[] = {"SLURM_GPUS*",           "SLURM_JOB_GPUS",
                                        "SLURM_STEP_GPUS",       "SLURM_TRES_PER_TASK*",
                                        "SLURM_NTASKS_PER_GPU*", NULL};
    for (size_t i = 0; i < env->count; i++)
        if (env_entry_matches_any(env->items[i], signs))
            return true;
    return false;
}

static void on_srun_help(void *context, const char *output)
{
    launch_t *launch = context;
    launch->external = output && strstr(output, "--external-launcher");
    if (launch->external || !launch->has_gpus)
        run_all(launch);
    else
        child_capture((char *[]){"scontrol", "--details", "show", "job", (char *) job_id(), NULL},
                      QUERY_SECONDS, on_job_details, launch);
}

static void start(launcher_t *launcher, const fleet_t *fleet, const strv_t *env, uint32_t daemon)
{
    if (!is_usable()) {
        launcher_fail(
            launcher, DAEMON_ALL,
            &(problem_t){STATUS_REFUSED,
                         "plm slurm needs an allocation: run mpirun under sbatch or salloc"});
        return;
    }
    launch_t *launch = NEW(launch_t);
    *launch = (launch_t){.launcher = launcher,
                         .fleet = fleet,
                         .env = clean_environment(env),
                         .has_gpus = job_has_gpus(env)};
    child_capture((char *[]){"srun", "--help", NULL}, QUERY_SECONDS, on_srun_help, launch);
}

typedef struct {
    answer_fn *answer;
    void *context;
} question_t;

static void on_job_state(void *context, const char *output)
{
    question_t *question = context;
    question->answer(question->context,
                     output && (strstr(output, "SUSPENDED") || strstr(output, "STOPPED")));
    free(question);
}

static void ask_if_suspended(answer_fn *answer, void *context)
{
    child_capture(
        (char *[]){"squeue", "--noheader", "--format=%T", "--jobs", (char *) job_id(), NULL},
        QUERY_SECONDS, on_job_state, xmemdup(&(question_t){answer, context}, sizeof(question_t)));
}

static bool reports_death(const char *line)
{
    return after_prefix(line, "srun: error:") &&
           (strstr(line, ": task") || strstr(line, "Node failure"));
}

ROLLCALL_DESCRIPTOR = {
    ROLLCALL_COMPONENT("plm", "slurm"),
    .priority = 50,
    .enabled = true,
    .description = "Starts daemons with srun, inside a Slurm allocation",
    .params = {{"args", ROLLCALL_TEXT, "", 0, 0,
                "Further options for the srun that starts the daemons, where a site needs them."}},
};

ROLLCALL_MODULE(plm_module_t) = {
    .style = PLM_CENTRAL,
    .is_usable = is_usable,
    .start = start,
    .ask_if_suspended = ask_if_suspended,
    .reports_death = reports_death,
};
