/* Starts the daemons of a Slurm allocation with srun, each with all of its node's resources. */
#include "opal/mca/components.h"
#include "opal/mca/params.h"
#include "opal/sys/children.h"
#include "opal/util/hostlist.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/hardware/gpus.h"
#include "orte/mca/plm/base/plm.h"
#include "orte/mca/plm/slurm/no_kill.h"
#include "orte/mca/ras/slurm/allocation.h"

#define EXTERNAL_LAUNCHER "--external-launcher"
enum { QUERY_SECONDS = 20 };

typedef struct {
    launcher_t *launcher;
    const fleet_t *fleet;
    bool external; /* srun has --external-launcher, and may be given it */
    char *details; /* of the job, as scontrol shows them */
    bool has_gpus;
    hosts_t gpus; /* each node's count, kept in `slots` */
} launch_t;

static bool job_has_gpus(const strv_t *env)
{
    static const char *const signs[] = {"SLURM_GPUS*",           "SLURM_JOB_GPUS",
                                        "SLURM_STEP_GPUS",       "SLURM_TRES_PER_TASK*",
                                        "SLURM_NTASKS_PER_GPU*", NULL};
    strv_t found = env_select(env, signs);
    bool any = found.count > 0;
    strv_clear(&found);
    return any;
}

/* srun reads dozens of variables as options, and many would shrink or break the step. GPU lists
 * that Slurm has set are one node's. */
static bool passes_on(const strv_t *env, const char *entry)
{
    static const char *const kept[] = {"SLURM_CONF",
                                       "SLURM_CONF_SERVER",
                                       "SLURM_JWT",
                                       "SLURM_SACK_*",
                                       "SLURM_WORKING_CLUSTER",
                                       "PMIX_MCA_*",
                                       NULL};
    static const char *const dropped[] = {
        "SLURM*", "SRUN_*", "PMIX_*", "PMI_*", "PORT", "ROLLCALL_MCA_oob_tcp_advertise", NULL};
    if (env_entry_matches_any(entry, gpu_variables) ||
        env_entry_matches(entry, "GPU_DEVICE_ORDINAL"))
        return !job_has_gpus(env);
    return env_entry_matches_any(entry, kept) || !env_entry_matches_any(entry, dropped);
}

static void add_nodes(strv_t *argv, const fleet_t *fleet, const uint32_t *daemons, size_t count)
{
    strv_t names = {0};
    for (size_t i = 0; i < count; i++)
        strv_add(&names, fleet_name(fleet, daemons[i]));
    char *list = hostlist_compress_all(&names);
    strv_addf(argv, "--nodes=%zu", count);
    strv_addf(argv, "--ntasks=%zu", count);
    strv_addf(argv, "--nodelist=%s", list);
    free(list);
    strv_clear(&names);
}

/* With one node, its failure leaves nothing to go on with. */
static bool needs_no_kill(const fleet_t *fleet)
{
    return fleet->outlives_hosts && fleet->size > 2;
}

/* Slurm itself puts --external-launcher among them, by a variable meant for Open MPI. */
static void add_site_options(const fleet_t *fleet, strv_t *argv)
{
    strv_t words = {0};
    split_words(param_text("plm_slurm_args"), &words);
    for (size_t i = 0; i < words.count; i++)
        if (!needs_no_kill(fleet) || !same_text(words.items[i], EXTERNAL_LAUNCHER))
            strv_add(argv, words.items[i]);
    strv_clear(&words);
}

static void run_step(const launch_t *launch, const uint32_t *daemons, size_t count, int group,
                     const char *gpu_option)
{
    strv_t argv =
        strv_split("srun --ntasks-per-node=1 --mpi=none --cpu-bind=none --export=ALL --input=all "
                   "--kill-on-bad-exit=0 --no-kill --wait=0 --job-name=rollcalld",
                   " ");
    strv_addf(&argv, "--jobid=%s", slurm_leader_id());
    add_nodes(&argv, launch->fleet, daemons, count);
    if (group >= 0)
        strv_addf(&argv, "--het-group=%d", group);
    if (!launch->external)
        split_words("--overlap --whole --mem=0", &argv);
    else if (!strstr(param_text("plm_slurm_args"), EXTERNAL_LAUNCHER))
        strv_add(&argv, EXTERNAL_LAUNCHER);
    split_words(gpu_option, &argv);
    add_site_options(launch->fleet, &argv);
    launcher_add_daemon_words(launch->launcher, DAEMON_ALL, &argv);
    launcher_run_central(launch->launcher, daemons, count, &argv);
    strv_clear(&argv);
}

static uint32_t gpus_on(const launch_t *launch, const char *node)
{
    const host_entry_t *entry = hosts_find(&launch->gpus, node);
    return entry ? entry->slots : 0;
}

/* A step that names no GPUs gets what the job asked for each task, not all that the node has. One
 * count for several nodes is refused when the job's counts differ, so then each gets its own
 * srun. */
static void run_steps(const launch_t *launch, const uint32_t *daemons, size_t nodes, int group)
{
    bool even = true;
    for (size_t i = 1; i < launch->gpus.count; i++)
        even &= launch->gpus.items[i]->slots == launch->gpus.items[0]->slots;
    for (size_t i = 0; i < (even ? 1 : nodes); i++) {
        uint32_t count = gpus_on(launch, fleet_name(launch->fleet, daemons[i]));
        char option[32] = "";
        if (count > 0)
            snprintf(option, sizeof option, even ? "--gres=gpu:%u" : "--gpus=%u", count);
        run_step(launch, daemons + i, even ? nodes : 1, group, option);
    }
}

static void run_group(const launch_t *launch, int group, hosts_t *started)
{
    hosts_t members = {0};
    if (group >= 0)
        hosts_add_list(&members, slurm_group_value("SLURM_JOB_NODELIST", group), NULL,
                       &(problem_t){0});
    uint32_t *daemons = NULL;
    size_t count = 0;
    for (uint32_t daemon = 1; daemon < launch->fleet->size; daemon++) {
        char *name = launch->fleet->hosts[daemon].name;
        if ((group < 0 || hosts_find(&members, name)) && !hosts_find(started, name)) {
            *APPEND(daemons, count) = daemon;
            hosts_add(started, &(host_entry_t){.name = name});
        }
    }
    if (count > 0)
        run_steps(launch, daemons, count, group);
    free(daemons);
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
    free(launch->details);
    free(launch);
}

static void on_batch_script(void *context, const char *script)
{
    launch_t *launch = context;
    if (!slurm_has_no_kill(launch->details, script, launch->fleet->submitter))
        log_notice("if a node fails, Slurm ends this whole job, unless it was submitted with "
                   "--no-kill; put #SBATCH --no-kill in its script, or give that to salloc");
    run_all(launch);
}

static void on_job_details(void *context, const char *output)
{
    launch_t *launch = context;
    replace_text(&launch->details, output);
    if (launch->has_gpus && !launch->external)
        slurm_parse_gpu_counts(output ? output : "", &launch->gpus);
    if (needs_no_kill(launch->fleet))
        slurm_query(
            (char *[]){"scontrol", "write", "batch_script", (char *) slurm_leader_id(), "-", NULL},
            QUERY_SECONDS, on_batch_script, launch);
    else
        run_all(launch);
}

/* Slurm drops every other flag of an external launcher's step, --no-kill among them. */
static void on_srun_version(void *context, const char *output)
{
    launch_t *launch = context;
    launch->external = !needs_no_kill(launch->fleet) && output && strstr(output, "slurm") &&
                       !strstr(output, EXTERNAL_LAUNCHER);
    if ((launch->external || !launch->has_gpus) && !needs_no_kill(launch->fleet))
        run_all(launch);
    else
        slurm_query(
            (char *[]){"scontrol", "--details", "show", "job", (char *) slurm_leader_id(), NULL},
            QUERY_SECONDS, on_job_details, launch);
}

static void start(launcher_t *launcher, const fleet_t *fleet, const strv_t *env, uint32_t daemon)
{
    if (!slurm_job_id()) {
        launcher_fail(
            launcher,
            &(problem_t){STATUS_REFUSED,
                         "plm slurm needs an allocation: run mpirun under sbatch or salloc"});
        return;
    }
    launch_t *launch = NEW(launch_t);
    *launch = (launch_t){.launcher = launcher,
                         .fleet = fleet,

                         .has_gpus = job_has_gpus(env)};
    /* Neither --help nor --usage lists the option. An srun that lacks it complains of it by name.
     */
    slurm_query((char *[]){"srun", EXTERNAL_LAUNCHER, "--version", NULL}, QUERY_SECONDS,
                on_srun_version, launch);
}

static void add_named_nodes(const char *text, strv_t *nodes)
{
    hosts_t hosts = {0};
    char *list = xstrndup(text, strcspn(text, ": "));
    hosts_add_list(&hosts, list, NULL, &(problem_t){0});
    for (size_t i = 0; i < hosts.count; i++)
        strv_add(nodes, hosts.items[i]->name);
    hosts_clear(&hosts);
    free(list);
}

/* "srun: error: n[2-3]: tasks 1-2: " is followed by an exit code, or by the description of a
 * signal. */
static agent_news_t read_news(const char *line, strv_t *nodes)
{
    const char *error = after_prefix(line, "srun: error: "),
               *failed = error ? after_prefix(error, "Node failure on ") : NULL;
    if (!failed && !(error && strstr(error, ": task")))
        return NEWS_NONE;
    add_named_nodes(failed ? failed : error, nodes);
    return failed || strstr(error, "Exited with") ? NEWS_DAEMON_GONE : NEWS_DAEMON_KILLED;
}

static char *find_agent(void)
{
    return xstrdup("srun");
}

ROLLCALL_DESCRIPTOR = {
    ROLLCALL_COMPONENT("plm", "slurm"),
    .priority = 50,
    .enabled = true,
    .description = "Starts daemons with srun, inside a Slurm allocation",
    .params = {{"args", ROLLCALL_OPTIONS, "", 0, 0,
                "Further options for the srun that starts the daemons, where a site needs them. "
                "Those from files, the environment and the command line add up."},
               NEEDS_VARIABLES("SLURM*")},
};

ROLLCALL_MODULE(plm_module_t) = {
    .style = PLM_CENTRAL,
    .daemons = {.are_tasks = true,
                .inherit_limits = true,
                .lack_supervisors = true,
                .need_all_hosts = true,
                .agent_passes_signals = true},
    .ras = "slurm",
    .find_agent = find_agent,
    .start = start,
    .node_variable = "SLURMD_NODENAME",
    .passes_on = passes_on,
    .read_news = read_news,
};
