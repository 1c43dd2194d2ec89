/* From what was typed to what is meant: defaults, parameters, the environment and the hosts. */
#include <strings.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "opal/mca/params.h"
#include "opal/sys/files.h"
#include "opal/util/bounds.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/hooks/hooks.h"
#include "orte/iof/label.h"
#include "orte/job/hostfile.h"
#include "orte/libraries/site_files.h"
#include "orte/libraries/treematch.h"
#include "orte/libraries/wrappers.h"
#include "orte/mca/dataplane/base/ucx_settings.h"
#include "orte/odls/memory.h"
#include "orte/rmaps/rmaps.h"
#include "orte/runtime/forwarding.h"
#include "orte/runtime/settings.h"
#include "orte/tools/cli/command.h"
#include "orte/tools/cli/environment.h"
#include "orte/tools/cli/hydra.h"
#include "orte/tools/cli/intel.h"

/* Placement options of the first segment hold for the others too, except those that count that
 * segment's own GPUs or hosts. */
static void inherit_placement(segment_t *segment, const segment_t *first, bool all)
{
    bool has_own_hosts = !all && segment->hosts.count > 0;
    const char *map_by = first->map_by ? first->map_by : "";
    if (all || !(strcasestr(map_by, "gpu") || (has_own_hosts && strcasestr(map_by, "ppr"))))
        default_text(&segment->map_by, map_by);
    segment->no_local |= first->no_local && !has_own_hosts;
    default_text(&segment->rank_by, first->rank_by);
    default_text(&segment->bind_to, first->bind_to);
    default_text(&segment->cpu_set, first->cpu_set);
    segment->per_host = segment->per_host || has_own_hosts ? segment->per_host : first->per_host;
    segment->width = segment->width ? segment->width : first->width;
}

/* What stands beside --app on the command line holds for every line of the file. */
static void spread_first_segment(command_t *command)
{
    job_spec_t *spec = &command->submission.spec;
    segment_t *common = &spec->segments[0];
    env_merge(&command->env, &common->program.env);
    if (!common->hosts_from_file && common->hosts.count > 0) {
        hosts_clear(&command->files);
        command->files = common->hosts;
        common->hosts = (hosts_t){0};
    }
    for (segment_t *segment = common + 1; segment < common + spec->segment_count; segment++) {
        inherit_placement(segment, common, true);
        default_text(&segment->program.wdir, common->program.wdir);
        default_text(&segment->program.path, common->program.path);
        segment->program.is_preloaded |= common->program.is_preloaded;
        segment->count = segment->count ? segment->count : common->count;
        segment->gpus_per_rank =
            segment->gpus_per_rank ? segment->gpus_per_rank : common->gpus_per_rank;
    }
    segment_clear(common);
    memmove(common, common + 1, --spec->segment_count * sizeof *common);
}

static bool read_app_file(command_t *command, problem_t *problem)
{
    const job_spec_t *spec = &command->submission.spec;
    if (spec->segment_count > 1 || spec->segments[0].program.argv.count > 0)
        return refuse(problem,
                      "with --app, the programs go in the file and not on the command line");
    char *path = xstrdup(command->appfile), *text = file_read_text(path, "app file", problem);
    bool ok =
        text && command_parse_app_file(command, path, text, problem) &&
        (spec->segment_count > 1 || refuse(problem, "the app file %s names no programs", path));
    if (ok)
        spread_first_segment(command);
    free(text);
    free(path);
    return ok;
}

static bool export_listed(const job_params_t *params, strv_t *env, problem_t *problem)
{
    strv_t specs = strv_split(params->mca_base_env_list, params->mca_base_env_list_delimiter);
    bool ok = true;
    for (size_t i = 0; ok && i < specs.count; i++)
        ok = export_variable(env, specs.items[i], problem);
    strv_clear(&specs);
    return ok;
}

static bool gather_common_env(const command_t *command, const strv_t *mca_for_ranks, strv_t *env,
                              problem_t *problem)
{
    ucx_add_rank_settings(&command->submission.env, env);
    env_merge(env, mca_for_ranks);
    bool ok = export_listed(&command->submission.options.params, env, problem);
    env_merge(env, &command->env);
    return ok;
}

/* $PWD keeps the user's symbolic links, which other hosts may resolve differently. */
static char *current_folder(void)
{
    char *folder = get_current_dir_name();
    return folder ? folder : xstrdup("/");
}

static void make_absolute(char **path, const char *here)
{
    char *absolute = *path ? absolute_path(here, *path) : NULL;
    free(*path);
    *path = absolute;
}

/* A default of none, or in one of Hydra's forms, yields to options that give each rank its cpus. */
static void default_binding(segment_t *segment, const job_spec_t *spec, char *policy)
{
    bool has_cpus = segment->width || segment->cpu_set || spec->pin_count > 0 ||
                    (segment->map_by && strcasestr(segment->map_by, ":pe"));
    if (!has_cpus ||
        !(strcasecmp(policy, "none") == 0 || rmaps_has_hydra_form(&(segment_t){.bind_to = policy})))
        default_text(&segment->bind_to, policy);
}

static void complete_segment(segment_t *segment, const submission_t *submission,
                             const strv_t *common_env, const char *here)
{
    const job_spec_t *spec = &submission->spec;
    const job_params_t *params = &submission->options.params;
    program_t *program = &segment->program;
    inherit_placement(segment, spec->segments, false);
    if (!rmaps_has_hydra_form(segment)) /* which would take it for the user's -map-by */
        default_text(&segment->map_by, params->rmaps_default_mapping_policy);
    default_text(&segment->rank_by, params->rmaps_default_ranking_policy);
    default_binding(segment, spec, params->hwloc_default_binding_policy);
    program->wdir_given = program->wdir != NULL;
    default_text(&program->wdir, here);
    make_absolute(&program->wdir, here);
    env_inherit(&program->env, common_env);
}

static void complete_console(command_t *command, const char *here)
{
    console_options_t *console = &command->submission.console;
    if (command->tag_output || command->timestamp_output) {
        free(console->tag);
        console->tag = xasprintf("%s%s<%%s>:", command->timestamp_output ? "%T" : "",
                                 command->tag_output ? "[%j,%r]" : "");
    }
    char *escaped = label_escape(here);
    for (size_t i = 0; i < STREAMS; i++)
        make_absolute(&console->files[i], escaped);
    free(escaped);
    console->fold_delay = command->submission.options.params.iof_fold_delay;
    command->submission.options.has_stdout_files = console->files[STREAM_STDOUT] != NULL;
}

/* A rank is not in the terminal's process group, so the terminal would not stop it from taking what
 * is typed for the shell. */
static bool may_inherit_stdin(void)
{
    return !isatty(STDIN_FILENO) || tcgetpgrp(STDIN_FILENO) == getpgrp();
}

static bool choose_stdout(const char *wanted, stdout_kind_t *kind, problem_t *problem)
{
    bool is_auto = strcasecmp(wanted, "auto") == 0;
    *kind = strcasecmp(wanted, "pipe") == 0     ? STDOUT_PIPE
            : is_auto && !isatty(STDOUT_FILENO) ? STDOUT_TERMINAL_FOR_MPI
                                                : STDOUT_TERMINAL;
    return is_auto || *kind == STDOUT_PIPE || strcasecmp(wanted, "terminal") == 0 ||
           refuse(problem, "iof_stdout must be auto, terminal or pipe, not \"%s\"", wanted);
}

/* The servers must offer what the user has chosen for the ranks. */
static void adopt_pmix_store(submission_t *submission)
{
    const char *name = "PMIX_MCA_gds";
    for (size_t i = 0; i < submission->spec.segment_count; i++)
        default_text(&submission->options.pmi.gds,
                     env_get(&submission->spec.segments[i].program.env, name));
    default_text(&submission->options.pmi.gds, env_get(&submission->env, name));
}

static void adopt_reordering(submission_t *submission)
{
    if (treematch_is_chosen(&submission->env) ||
        treematch_is_chosen(&submission->spec.segments[0].program.env))
        submission->options.pmi.reordering = REORDERING_WANTED;
}

/* Open MPI's ranks would otherwise wait for news of deaths that never comes. */
static void adopt_fault_tolerance(submission_t *submission)
{
    const char *name = "OMPI_MCA_mpi_ft_enable",
               *own = env_get(&submission->spec.segments[0].program.env, name),
               *value = own ? own : env_get(&submission->env, name);
    bool is_on = false;
    submission->options.outlives_ranks |= value && parse_bool(value, &is_on) && is_on;
}

static void read_limits(job_options_t *options)
{
    struct rlimit core, stack;
    getrlimit(RLIMIT_CORE, &core);
    getrlimit(RLIMIT_STACK, &stack);
    options->limits = (soft_limits_t){core.rlim_cur, stack.rlim_cur};
}

static bool read_timeout(submission_t *submission, problem_t *problem)
{
    static const char *const names[] = {"MPIEXEC_TIMEOUT", "I_MPI_JOB_TIMEOUT",
                                        "I_MPI_MPIEXEC_TIMEOUT"};
    for (size_t i = 0; i < COUNT_OF(names) && submission->timeout == 0; i++) {
        const char *value = getenv(names[i]);
        if (value && *value && !parse_seconds(value, &submission->timeout))
            return refuse(problem, "%s must be a number of seconds, not \"%s\"", names[i], value);
    }
    return true;
}

static bool complete_options(submission_t *submission, problem_t *problem)
{
    job_options_t *options = &submission->options;
    const job_params_t *params = &options->params;
    options->stdin_inherited = may_inherit_stdin();
    default_text(&options->scheduler, scheduler_around_us());
    options->umask = umask(0);
    umask(options->umask);
    if (options->scheduler)
        default_text(&submission->scheduler_job, scheduler_named(options->scheduler)->job_id());
    read_limits(options);
    const char *default_policy = params->rmaps_default_mapping_policy;
    submission->spec.oversubscribe =
        params->rmaps_base_oversubscribe || strcasestr(default_policy, ":oversubscribe");
    submission->spec.hwthread_cpus = params->hwloc_base_use_hwthreads_as_cpus;
    submission->spec.is_sequential = params->rmaps_sequential;
    submission->spec.passes_on_placement = params->rmaps_base_inherit;
    return read_timeout(submission, problem);
}

static bool complete_submission(command_t *command, const strv_t *mca_for_ranks, problem_t *problem)
{
    submission_t *submission = &command->submission;
    job_spec_t *spec = &submission->spec;
    char *here = current_folder();
    strv_t env = {0};
    strv_extend(&submission->env, environ);
    bool ok = complete_options(submission, problem) &&
              memory_check_policy(submission->options.params.hwloc_membind, problem) &&
              choose_stdout(submission->options.params.iof_stdout, &submission->options.stdout_kind,
                            problem) &&
              gather_common_env(command, mca_for_ranks, &env, problem);
    for (size_t i = 0; i < spec->segment_count; i++)
        complete_segment(&spec->segments[i], submission, &env, here);
    FOR_EACH_HOOKS (hooks, command_hooks)
        ok = ok && (!hooks->resolve || hooks->resolve(command, problem));
    adopt_pmix_store(submission);
    adopt_reordering(submission);
    adopt_fault_tolerance(submission);
    complete_console(command, here);
    make_absolute(&submission->options.prefix, here);
    if (submission->options.prefix) {
        free(command->plan.params.plm_daemon_path);
        command->plan.params.plm_daemon_path =
            xasprintf("%s/bin/rollcalld", submission->options.prefix);
    }
    strv_clear(&env);
    free(here);
    return ok;
}

static bool check_combinations(const command_t *command, problem_t *problem)
{
    const segment_t *first = command->submission.spec.segments;
    const console_options_t *console = &command->submission.console;
    if (console->folds && console->tag && label_has_field(console->tag, "hp"))
        return refuse(problem, "a line of --output fold may come from many hosts; leave %%h and "
                               "%%p out of -prepend-pattern");
    if (command->topology && !command->submission.dry_run)
        return refuse(problem, "--topology describes imaginary hosts, so it needs --dry-run");
    if (!command->plan.joiners != !command->secret_file)
        return refuse(problem, "--join and --secret-file go together");
    if (command->plan.joiners && (command->dvm || command->topology || first->hosts.count > 0))
        return refuse(problem, "with --join, the hosts are those that dial in; leave out -H, "
                               "--hostfile, --topology and --dvm");
    if (command->plan.joiners && !getenv("PORT") && command->plan.params.oob_tcp_port == 0)
        return refuse(
            problem,
            "--join needs a port that the daemons know: set PORT, or pass --mca oob_tcp_port N");
    return true;
}

/* The launch agent's settings pass in silence, since sites put them on every command line. */
static void warn_of_late_settings(void)
{
    static const char *const of_components[] = {
        "grpcomm_*", "plm_*", "ras_*", "dataplane_ucx_net_devices", "dataplane_ucx_port_range",
        NULL};
    static const char *const agent[] = {"plm_rsh_*", "plm_daemon_path", NULL};
    for (const param_t *param = params_first(); param; param = param->next)
        if (param->source == SOURCE_COMMAND_LINE &&
            (param_scope(param->name) == SCOPE_FLEET ||
             env_entry_matches_any(param->name, of_components)) &&
            !env_entry_matches_any(param->name, agent))
            log_notice("%s has no effect with --dvm; give it to `rollcall dvm start`", param->name);
}

/* The fleet's odls_base_sigkill_timeout times only the daemons' exit, and no job's ending. */
static void warn_of_early_settings(const strv_t *given, const strv_t *mca_for_ranks)
{
    for (size_t i = 0; i < given->count; i++) {
        char *name = xstrndup(given->items[i], strcspn(given->items[i], "="));
        if (env_get(mca_for_ranks, phrase_of("OMPI_MCA_%s", name).text) ||
            param_scope(name) == SCOPE_JOB || same_text(name, "odls_base_sigkill_timeout"))
            log_notice("%s has no effect with dvm start; give it to mpirun --dvm", name);
        free(name);
    }
}

/* The mapper would say the same, but only after much work for each host. */
static bool check_size(const submission_t *submission, problem_t *problem)
{
    const job_spec_t *spec = &submission->spec;
    for (const segment_t *segment = spec->segments; segment < spec->segments + spec->segment_count;
         segment++) {
        bool fills_slots = !segment->count && !segment->per_host && !segment->width &&
                           !segment->gpus_per_rank && !segment->map_by && !segment->cpu_set &&
                           !segment->no_local;
        if (fills_slots && segment->hosts.slots > MAX_RANKS && !spec->pin_count &&
            !submission->options.scheduler)
            return refuse(problem,
                          "the job would have more than the limit of %d ranks, one for each slot; "
                          "ask for fewer with -n",
                          MAX_RANKS);
    }
    return true;
}

static bool find_hosts(command_t *command, problem_t *problem)
{
    return ras_read_default_slots(command->plan.params.ras_default_slots, &command->plan.pool.bare,
                                  problem) &&
           (command->plan.joiners ||
            ((command->daemons_only || check_size(&command->submission, problem)) &&
             ras_allocate(&command->plan.params, &command->submission.spec, &command->files,
                          &command->plan.pool, problem)));
}

/* Only a job that may restart has spares. One that takes all slots has none to do without. */
static void plan_for_spares(command_t *command)
{
    const job_spec_t *spec = &command->submission.spec;
    bool may_restart = command->submission.restarts > 0, has_own_size = true;
    for (size_t i = 0; i < spec->segment_count; i++)
        has_own_size &= spec->segments[i].count > 0;
    command->plan.admits_latecomers = may_restart && command->plan.joiners > 0;
    command->plan.does_without_bad_hosts = may_restart && has_own_size;
}

static bool load_settings(command_t *command, strv_t *mca_for_ranks, problem_t *problem)
{
    hydra_spread_options(command);
    program_traits_t traits;
    strv_t site_files = site_files_find(&command->submission.spec, &traits);
    command->submission.options.pmi.reordering = traits.reordering;
    if (command->invocation.has_hydras_name ||
        (traits.has_mpichs_wrapper && !command->invocation.open_mpi_version))
        wrapper_mark_as_mpichs(&command->env);
    bool ok = intel_apply_variables(command, traits.is_open_mpi, problem);
    if (ok) {
        ok = settings_load(&command->mca, &site_files, mca_for_ranks, problem);
        /* Even a job with a bad parameter leaves a record where record_file says. */
        fleet_params_read(&command->plan.params);
        job_params_read(&command->submission.options.params);
    }
    strv_clear(&site_files);
    return ok;
}

bool command_resolve(command_t *command, problem_t *problem)
{
    strv_t mca_for_ranks = {0};
    bool ok = (!command->appfile || read_app_file(command, problem)) &&
              load_settings(command, &mca_for_ranks, problem) &&
              check_combinations(command, problem) &&
              (!command->rankfile ||
               rankfile_read(command->rankfile, &command->submission.spec, problem)) &&
              complete_submission(command, &mca_for_ranks, problem);
    if (ok && command->plan.dvm_name)
        warn_of_early_settings(&command->mca, &mca_for_ranks);
    strv_clear(&mca_for_ranks);
    log_set_verbose(command->verbose);
    command->plan.secret_file = command->secret_file;
    command->plan.outlives_hosts =
        command->submission.restarts > 0 || command->submission.options.outlives_ranks;
    if (ok && command->dvm)
        warn_of_late_settings();
    if (!ok || (!command->dvm && !find_hosts(command, problem)))
        return false;
    hydra_settle_habits(command);
    plan_for_spares(command);
    return command_choose_forwarded(command, problem);
}
