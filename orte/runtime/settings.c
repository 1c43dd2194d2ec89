#include "orte/runtime/settings.h"

#include <strings.h>
#include <unistd.h>

#include "opal/mca/components.h"
#include "opal/mca/params.h"
#include "opal/sys/files.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/runtime/foreign.h"
#include "orte/runtime/params.h"
#include "orte/runtime/tune.h"

typedef struct {
    char *name, *value;
    char *origin; /* to put before a message about it */
    param_source_t source;
    bool addressed_to_us; /* and not to Open MPI, which will see it for itself */
    bool for_launcher;
    bool is_of_open_mpis_site, is_passed_over;
} setting_t;

/* Weakest first. */
typedef struct {
    setting_t *items;
    size_t count;
} settings_t;

static void add(settings_t *settings, const char *pair, char *origin, param_source_t source,
                bool addressed_to_us)
{
    bool for_launcher = after_prefix(pair, FOR_LAUNCHER) || after_prefix(origin, "PRTE_");
    pair += strspn(pair, FOR_LAUNCHER);
    size_t length = strcspn(pair, "=");
    *APPEND(settings->items, settings->count) =
        (setting_t){.name = xstrndup(pair, length),
                    .value = xstrdup(pair + length + (pair[length] == '=')),
                    .origin = origin,
                    .source = source,
                    .addressed_to_us = addressed_to_us,
                    .for_launcher = for_launcher};
}

typedef struct {
    settings_t *settings;
    const char *path;
    bool is_ours;
} file_t;

static bool read_line(void *context, char *line, size_t number, problem_t *problem)
{
    const file_t *file = context;
    assignment_t setting;
    if (!assignment_parse(line, &setting, problem))
        return !file->is_ours; /* Open MPI's files have forms of their own */
    char *pair = xasprintf("%s=%s", setting.name, setting.value);
    add(file->settings, pair, xasprintf("%s:%zu: ", file->path, number), SOURCE_FILE,
        file->is_ours);
    free(pair);
    return true;
}

static bool read_file(settings_t *settings, char *path, bool is_ours, problem_t *problem)
{
    bool ok =
        !file_allows(path, F_OK) ||
        lines_read(path, "parameter file", read_line,
                   &(file_t){.settings = settings, .path = path, .is_ours = is_ours}, problem);
    free(path);
    return ok;
}

/* Its users cannot mend such a file, so a fault in it stops no job. */
static void read_site_files(settings_t *settings, const strv_t *paths)
{
    problem_t problem;
    for (size_t i = 0; paths && i < paths->count; i++)
        if (!read_file(settings, xstrdup(paths->items[i]), false, &problem))
            log_verbose("%s", problem.text);
    for (size_t i = 0; i < settings->count; i++)
        settings->items[i].is_of_open_mpis_site = true;
}

static bool read_files(settings_t *settings, problem_t *problem)
{
    static const char *const folders[] = {".openmpi", ".prte", ".rollcall"};
    bool ok = read_file(settings, installed_path("etc/rollcall/mca-params.conf"), true, problem);
    for (size_t i = 0; ok && getenv("HOME") && i < COUNT_OF(folders); i++)
        ok = read_file(settings, xasprintf("%s/%s/mca-params.conf", getenv("HOME"), folders[i]),
                       i == COUNT_OF(folders) - 1, problem);
    return ok;
}

static void add_hydra_variable(void *settings, const char *variable, const char *param,
                               const char *value)
{
    char *pair = xasprintf("%s=%s", param, value);
    add(settings, pair, xasprintf("%s: ", variable), SOURCE_ENVIRONMENT, false);
    free(pair);
}

static void read_environment(settings_t *settings)
{
    static const char *const prefixes[] = {"PRTE_MCA_", "OMPI_MCA_", "ROLLCALL_MCA_"};
    foreign_read_hydra_variables(add_hydra_variable, settings);
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        for (char **entry = environ; *entry; entry++)
            if (after_prefix(*entry, prefixes[i]))
                add(settings, after_prefix(*entry, prefixes[i]),
                    xasprintf("%.*s: ", (int) strcspn(*entry, "="), *entry), SOURCE_ENVIRONMENT,
                    i == COUNT_OF(prefixes) - 1);
}

/* NULL if it is none of ours. */
static const param_t *find_param(const setting_t *setting, const char **value)
{
    const char *name = setting->name;
    *value = setting->value;
    foreign_translate(&name, value);
    if (foreign_is_open_mpis_path(name, *value))
        return NULL;
    const param_t *param = params_first();
    while (param && strcasecmp(param->name, name) != 0)
        param = param->next;
    return param;
}

static bool apply(setting_t *setting, problem_t *problem)
{
    const char *value;
    const param_t *param = setting->is_passed_over ? NULL : find_param(setting, &value);
    if (param && setting->source == SOURCE_FILE) {
        char *file = xstrndup(setting->origin, strlen(setting->origin) - strlen(": "));
        params_note_file(param->name, file);
        free(file);
    }
    if (!param || params_set(param->name, value, setting->source, problem))
        return true;
    if ((setting->is_passed_over = setting->is_of_open_mpis_site))
        log_notice("%s%s has no effect: %s", setting->origin, setting->name, problem->text);
    return setting->is_passed_over || refuse(problem, "%s%s", setting->origin, problem->text);
}

static bool pass_on(const setting_t *setting, strv_t *for_ranks, problem_t *problem)
{
    if (foreign_is_needless(setting->name))
        return true;
    suggestion_t suggestion = {.word = setting->name};
    for (const param_t *param = params_first(); param && !foreign_is_for_library(setting->name);
         param = param->next)
        if (!same_text(param->name, setting->name))
            suggestion_consider(&suggestion, param->name);
    if (suggestion.best && setting->addressed_to_us)
        return refuse(problem, "%sthere is no parameter %s; did you mean %s?", setting->origin,
                      setting->name, suggestion.best);
    if (suggestion.best)
        log_notice("%s%s has no effect; did you mean %s?", setting->origin, setting->name,
                   suggestion.best);
    else if (setting->for_launcher || foreign_is_for_launcher(setting->name))
        log_notice("%s%s has no effect in Rollcall; `rollcall info` lists the parameters that do",
                   setting->origin, setting->name);
    char *variable = xasprintf("OMPI_MCA_%s", setting->name);
    if (setting->addressed_to_us && (setting->source != SOURCE_FILE || !getenv(variable)))
        strv_addf(for_ranks, "%s=%s", variable, setting->value);
    else if (setting->source == SOURCE_FILE && !setting->addressed_to_us &&
             strstr(setting->origin, "/.openmpi/"))
        env_unset(for_ranks, variable); /* the user's own file beats the site's */
    free(variable);
    return true;
}

/* Daemons start in other folders. */
static void anchor_paths(void)
{
    const param_t *path = params_find("mca_base_component_path"),
                  *agent = params_find("plm_rsh_agent");
    strv_t folders = strv_split(path->value, ":"), anchored = {0};
    for (size_t i = 0; i < folders.count; i++)
        strv_take(&anchored, absolute_path(NULL, folders.items[i]));
    char *text = strv_join(&anchored, ":");
    params_set(path->name, text, path->source, &(problem_t){0});
    free(text);
    strv_clear(&anchored);
    strv_clear(&folders);
    if (*agent->value != '/' && strcspn(agent->value, "/") < strcspn(agent->value, " '\"")) {
        char *here = absolute_path(NULL, ""), *quoted = shell_quote(here);
        text = xasprintf("%s%s", quoted, agent->value);
        params_set(agent->name, text, agent->source, &(problem_t){0});
        free(text);
        free(quoted);
        free(here);
    }
}

static bool apply_all(const settings_t *settings, problem_t *problem)
{
    for (size_t i = 0; i < settings->count; i++)
        if (!apply(&settings->items[i], problem))
            return false;
    anchor_paths();
    return true;
}

/* Puts the names of their components in place of the files that the parameter lists. */
static bool add_named_files(const char *framework, char **names, problem_t *problem)
{
    strv_t items = strv_split(param_text(framework), ",");
    bool ok = true;
    for (size_t i = 0; ok && i < items.count; i++) {
        if (!component_name_is_file(items.items[i]))
            continue;
        const component_t *component = component_add_file(items.items[i], problem);
        ok = component && (same_text(component->descriptor.framework, framework) ||
                           refuse(problem, "%s is a %s component, not a %s one", component->path,
                                  component->descriptor.framework, framework));
        if (ok)
            replace_text(&items.items[i], component->descriptor.name);
    }
    *names = strv_join(&items, ",");
    strv_clear(&items);
    return ok;
}

static void add_tuned(void *settings, const char *pair, const char *path, size_t line)
{
    add(settings, pair, xasprintf("%s:%zu: ", path, line), SOURCE_FILE, true);
}

/* Their parameters beat other files', and lose to variables and options. */
static bool read_tune_files(settings_t *settings, strv_t *for_ranks, problem_t *problem)
{
    settings_t given = *settings;
    *settings = (settings_t){0};
    size_t i = 0;
    for (; i < given.count && given.items[i].source == SOURCE_FILE; i++)
        *APPEND(settings->items, settings->count) = given.items[i];
    bool ok = tune_read(param_text("mca_base_envar_file_prefix"), add_tuned, settings, for_ranks,
                        problem);
    for (; i < given.count; i++)
        *APPEND(settings->items, settings->count) = given.items[i];
    free(given.items);
    return ok;
}

/* Settings name the tune files and the components' folders, and both add more, so they are applied
 * after each.
 */
bool settings_load(const strv_t *given, const strv_t *site_files, strv_t *for_ranks,
                   problem_t *problem)
{
    settings_t settings = {0};
    runtime_declare_params();
    read_site_files(&settings, site_files);
    bool ok = read_files(&settings, problem);
    read_environment(&settings);
    for (size_t i = 0; i < given->count; i++)
        add(&settings, given->items[i], xstrdup(""), SOURCE_COMMAND_LINE, true);
    char *algorithms = NULL;
    if ((ok = ok && apply_all(&settings, problem) &&
              read_tune_files(&settings, for_ranks, problem) && apply_all(&settings, problem) &&
              add_named_files("grpcomm", &algorithms, problem)))
        components_scan(ALL_COMPONENTS);
    ok = ok && apply_all(&settings, problem) &&
         params_set("grpcomm", algorithms, params_find("grpcomm")->source, problem);
    free(algorithms);
    for (setting_t *setting = settings.items; setting < settings.items + settings.count;
         setting++) {
        ok =
            ok && (find_param(setting, &(const char *){0}) || pass_on(setting, for_ranks, problem));
        free(setting->name);
        free(setting->value);
        free(setting->origin);
    }
    free(settings.items);
    return ok;
}

static void keep_quiet(void *context, const char *line)
{
}

void settings_adopt(const strv_t *exported, const char *wanted)
{
    runtime_declare_params();
    params_import(exported);
    log_set_sink(keep_quiet, NULL); /* the head has said what is wrong with the files, once */
    components_scan(wanted);
    log_set_sink(NULL, NULL);
    params_import(exported);
}
