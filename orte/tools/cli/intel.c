#include "orte/tools/cli/intel.h"

#include <fnmatch.h>
#include <strings.h>
#include <unistd.h>

#include "opal/util/bounds.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/job/hostfile.h"
#include "orte/rmaps/rmaps.h"
#include "orte/runtime/foreign.h"

static const char *const pinning[][2] = {
    {"I_MPI_PIN_CELL", "cell"},
    {"I_MPI_PIN_DOMAIN", "domain"},
    {"I_MPI_PIN_PROCS", "map"},
    {"I_MPI_PIN_PROCESSOR_LIST", "map"},
    {"I_MPI_PIN_PROCESSOR_EXCLUDE_LIST", "exclude"},
    {"I_MPI_PIN_ORDER", "order"},
};

/* NULL for an empty one. The segment may be NULL. */
static const char *value_of(const segment_t *segment, const char *name)
{
    const char *value = segment ? env_get(&segment->program.env, name) : NULL;
    value = value ? value : getenv(name);
    return value && *value ? value : NULL;
}

static bool is_turned_off(const char *value)
{
    bool is_on = true;
    return value && (strcasecmp(value, "disable") == 0 || (parse_bool(value, &is_on) && !is_on));
}

static void note_ignored(command_t *command, const char *name, const char *value, const char *why)
{
    char *line = xasprintf("%s=%s has no effect %s", name, value, why);
    if (!strv_contains(&command->ignored, line)) {
        log_notice("%s", line);
        strv_add(&command->ignored, line);
    }
    free(line);
}

/* The launcher reads what -genv sets as if it were in its own environment. */
static void adopt_global_variables(const strv_t *env)
{
    for (size_t i = 0; i < env->count; i++) {
        char *name = xstrndup(env->items[i], strcspn(env->items[i], "="));
        if (after_prefix(name, "I_MPI_") && env->items[i][strlen(name)])
            setenv(name, env->items[i] + strlen(name) + 1, true);
        free(name);
    }
}

static bool is_handled(const char *entry)
{
    /* The later ones are what a launcher around us tells its ranks, or have their effect anyway. */
    static const char *const names[] = {"I_MPI_PIN",
                                        "I_MPI_HYDRA_HOST_FILE",
                                        "I_MPI_JOB_TIMEOUT",
                                        "I_MPI_JOB_RESPECT_PROCESS_PLACEMENT",
                                        "I_MPI_PIN_INFO*",
                                        "I_MPI_PIN_MAP*",
                                        "I_MPI_PIN_DOM",
                                        "I_MPI_PIN_UNIT",
                                        "I_MPI_HYDRA_UUID",
                                        "I_MPI_HYDRA_TOPOLIB",
                                        NULL};
    if (env_entry_matches(entry, "I_MPI_PIN_RESPECT_CPUSET"))
        return !is_turned_off(getenv(entry));
    for (size_t i = 0; i < COUNT_OF(pinning); i++)
        if (env_entry_matches(entry, pinning[i][0]))
            return true;
    return env_entry_matches_any(entry, names) || foreign_knows_variable(entry);
}

static void name_the_others(command_t *command, char *const *entries)
{
    static const char *const for_launcher[] = {
        "I_MPI_HYDRA_*",       "I_MPI_PIN_*",           "I_MPI_JOB_*",           "I_MPI_PORT_RANGE",
        "I_MPI_GTOOL*",        "I_MPI_FAULT_*",         "I_MPI_BIND_*",          "I_MPI_HBW_POLICY",
        "I_MPI_OFFLOAD_CELL*", "I_MPI_OFFLOAD_DEVICE*", "I_MPI_OFFLOAD_DOMAIN*", NULL};
    for (; entries && *entries; entries++) {
        char *name = xstrndup(*entries, strcspn(*entries, "="));
        if (env_entry_matches_any(name, for_launcher) && !is_handled(name) &&
            (*entries)[strlen(name)])
            note_ignored(command, name, *entries + strlen(name) + 1, "in Rollcall");
        free(name);
    }
}

/* As -binding has it. Caller frees. */
static char *spell(const segment_t *segment, const char *key, const char *value)
{
    const char *threads = value_of(segment, "OMP_NUM_THREADS");
    if (!same_text(key, "domain") || strncasecmp(value, "omp", strlen("omp")) != 0)
        return xasprintf("%s=%s", key, value);
    threads = threads ? threads : "auto";
    return xasprintf("domain=%.*s%s", (int) strcspn(threads, ","), threads, value + strlen("omp"));
}

static void apply_pinning(command_t *command, segment_t *segment)
{
    if (is_turned_off(value_of(segment, "I_MPI_PIN"))) {
        segment->bind_to = xstrdup("none");
        return;
    }
    strv_t settings = {0};
    for (size_t i = 0; i < COUNT_OF(pinning); i++) {
        const char *value = value_of(segment, pinning[i][0]);
        char *setting = value ? spell(segment, pinning[i][1], value) : NULL;
        if (setting && rmaps_knows_binding(setting))
            strv_add(&settings, setting);
        else if (setting)
            note_ignored(command, pinning[i][0], value,
                         "in Rollcall, which does not know that form");
        free(setting);
    }
    if (settings.count > 0)
        segment->bind_to = strv_join(&settings, ";");
    command->speaks_intel |= settings.count > 0;
    strv_clear(&settings);
}

static bool chooses_cpus(const segment_t *segment)
{
    bool maps_within_host =
        segment->map_by && fnmatch("@(node|slot|seq|ppr:+([0-9]):node)?(:oversubscribe)",
                                   segment->map_by, FNM_EXTMATCH | FNM_CASEFOLD) != 0;
    return segment->bind_to || maps_within_host || segment->cpu_set || segment->width;
}

static bool apply_per_host(command_t *command, problem_t *problem)
{
    const char *name = "I_MPI_PERHOST", *value = value_of(NULL, name);
    segment_t *first = command->submission.spec.segments;
    if (!value || first->per_host)
        return true;
    if (scheduler_around_us() && !is_turned_off(getenv("I_MPI_JOB_RESPECT_PROCESS_PLACEMENT"))) {
        note_ignored(command, name, value,
                     "in a scheduler's job, unless I_MPI_JOB_RESPECT_PROCESS_PLACEMENT is off");
        return true;
    }
    command->speaks_intel = true;
    bool counts_threads = strcasecmp(value, "all") == 0;
    if (!counts_threads && strcasecmp(value, "allcores") != 0)
        return parse_count(value, 1, MAX_RANKS, &first->per_host) ||
               refuse(problem, "%s must be a number, all or allcores, not \"%s\"", name, value);
    env_default(&command->mca, "ras_default_slots", counts_threads ? "hwthreads" : "cores");
    return true;
}

static bool apply_host_file(command_t *command, problem_t *problem)
{
    const char *path = value_of(NULL, "I_MPI_HYDRA_HOST_FILE");
    if (!path || command->files.count > 0 || command->submission.spec.segments->hosts.count > 0 ||
        command->dvm || command->plan.joiners)
        return true;
    command->speaks_intel = true;
    return hostfile_read(path, &command->files, problem) ||
           refuse(problem, "I_MPI_HYDRA_HOST_FILE: %s", problem->text);
}

bool intel_apply_variables(command_t *command, bool is_open_mpi, problem_t *problem)
{
    job_spec_t *spec = &command->submission.spec;
    adopt_global_variables(&command->env);
    if (is_open_mpi) /* a site's module may set the variables for all its users */
        return true;
    name_the_others(command, environ);
    bool is_chosen = command->rankfile || chooses_cpus(spec->segments);
    for (size_t i = 0; i < spec->segment_count; i++) {
        name_the_others(command, spec->segments[i].program.env.items);
        if (!is_chosen && !chooses_cpus(&spec->segments[i]))
            apply_pinning(command, &spec->segments[i]);
    }
    return apply_per_host(command, problem) && apply_host_file(command, problem);
}
