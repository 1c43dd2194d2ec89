#include "opal/mca/components.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fnmatch.h>
#include <sys/mman.h>
#include <unistd.h>

#include "opal/mca/params.h"
#include "opal/sys/blocking.h"
#include "opal/sys/elf_file.h"
#include "opal/sys/files.h"
#include "opal/util/containers.h"
#include "opal/util/log.h"
#include "opal/util/text.h"

#define TERMINATE(field) ((field)[sizeof(field) - 1] = '\0')

static component_t *catalog;

bool component_read_descriptor(span_t section, const char *path, rollcall_descriptor_t *descriptor,
                               problem_t *problem)
{
    uint32_t version;
    unpack_raw(&(unpacker_t){.rest = section}, &version, sizeof version);
    if (version != ROLLCALL_ABI_VERSION)
        return refuse(problem,
                      "%s was built for component ABI version %u, but this Rollcall has version "
                      "%d; rebuild it",
                      path, version, ROLLCALL_ABI_VERSION);
    if (section.size < sizeof *descriptor ||
        section.data[offsetof(rollcall_descriptor_t, enabled)] > 1)
        return refuse(problem, "%s has a damaged descriptor; rebuild it", path);
    memcpy(descriptor, section.data, sizeof *descriptor);
    TERMINATE(descriptor->framework);
    TERMINATE(descriptor->name);
    TERMINATE(descriptor->description);
    for (size_t i = 0; i < ROLLCALL_MAX_PARAMS; i++) {
        TERMINATE(descriptor->params[i].name);
        TERMINATE(descriptor->params[i].default_value);
        TERMINATE(descriptor->params[i].description);
    }
    return true;
}

static component_t *read_component(const char *path, problem_t *problem)
{
    component_t *component = NEW(component_t);
    bytes_t *section;
    elf_read_sections(path, (const char *[]){".rollcall"}, &section, 1);
    bool ok =
        section ? component_read_descriptor(span_of(section), path, &component->descriptor, problem)
        : access(path, R_OK) != 0
            ? refuse(problem, "cannot read %s: %s", path, strerror(errno))
            : refuse(problem, "%s is not a Rollcall component: it has no descriptor", path);
    bytes_unref(section);
    if (!ok) {
        free(component);
        return NULL;
    }
    component->path = absolute_path(NULL, path);
    return component;
}

char *component_param_name(const component_t *component, size_t index)
{
    const rollcall_descriptor_t *about = &component->descriptor;
    return xasprintf("%s_%s_%s", about->framework, about->name, about->params[index].name);
}

static bool has_needed_variable(const rollcall_descriptor_t *about)
{
    const rollcall_param_t *slot = &about->params[VARIABLES_SLOT];
    const char *pattern = !*slot->name && *slot->default_value ? slot->default_value : NULL;
    for (char **entry = environ; pattern && *entry; entry++)
        if (env_entry_matches(*entry, pattern))
            return true;
    return !pattern;
}

bool component_applies(component_t *component)
{
    if (component->applicability == MAY_APPLY)
        component->applicability =
            has_needed_variable(&component->descriptor) ? APPLIES : DOES_NOT_APPLY;
    return component->applicability == APPLIES;
}

/* All of them or none, since the table goes on pointing into the descriptor. */
static bool declare_params(component_t *component, problem_t *problem)
{
    const rollcall_descriptor_t *about = &component->descriptor;
    size_t count = 0;
    for (; count < ROLLCALL_MAX_PARAMS && about->params[count].name[0]; count++)
        if (!params_check(about->params[count].name, &about->params[count],
                          about->params[count].default_value, problem))
            return refuse(problem, "%s has a bad default: %s", component->path, problem->text);
    for (size_t i = 0; i < count; i++) {
        char *name = component_param_name(component, i);
        params_declare(name, &about->params[i]);
        free(name);
    }
    return true;
}

static component_t *lookup(const char *framework, const char *name)
{
    component_t *component;
    DL_FOREACH (catalog, component)
        if (same_text(component->descriptor.framework, framework) &&
            same_text(component->descriptor.name, name))
            break;
    return component;
}

component_t *component_add_file(const char *path, problem_t *problem)
{
    component_t *component = read_component(path, problem);
    if (!component || !declare_params(component, problem))
        return NULL;
    component->is_named_by_file = true;
    DL_PREPEND(catalog, component);
    return component;
}

/* The descriptor stays open, as the path is good only so long. */
component_t *component_add_image(span_t image, problem_t *problem)
{
    int fd = memfd_create("component", MFD_CLOEXEC);
    if (fd < 0 || !write_fully(fd, image.data, image.size)) {
        problem_set(problem, STATUS_RUNTIME, "cannot keep a component in memory: %s",
                    strerror(errno));
        return NULL;
    }
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return component_add_file(path, problem);
}

bool component_name_is_file(const char *name)
{
    return strchr(name, '/') || strstr(name, ".so");
}

/* Daemons look for a component by the name of its file. */
static bool is_named_rightly(const component_t *component, problem_t *problem)
{
    char *name =
        xasprintf("mca_%s_%s.so", component->descriptor.framework, component->descriptor.name);
    bool ok = same_text(basename(component->path), name) ||
              refuse(problem, "%s holds another component; rename it to %s", component->path, name);
    free(name);
    return ok;
}

static void scan_file(const char *path)
{
    problem_t problem;
    component_t *component = read_component(path, &problem);
    bool is_sound = component && is_named_rightly(component, &problem);
    if (is_sound && !lookup(component->descriptor.framework, component->descriptor.name) &&
        (is_sound = declare_params(component, &problem))) {
        DL_APPEND(catalog, component);
        return;
    }
    if (!is_sound)
        log_notice("%s", problem.text);
    if (component)
        free(component->path);
    free(component);
}

static void scan_folder(const char *folder, const char *pattern)
{
    struct dirent **entries = NULL;
    call_note_path(folder);
    int count = scandir(folder, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        if (fnmatch(pattern, entries[i]->d_name, FNM_EXTMATCH) == 0) {
            char *file = xasprintf("%s/%s", folder, entries[i]->d_name);
            scan_file(file);
            free(file);
        }
        free(entries[i]);
    }
    free(entries);
}

void components_scan(const char *pattern)
{
    const param_t *path = params_find("mca_base_component_path");
    strv_t folders = strv_split(path ? path->value : "", ":");
    strv_take(&folders, installed_path(ROLLCALL_PLUGIN_FOLDER));
    for (size_t i = 0; i < folders.count; i++)
        scan_folder(folders.items[i], pattern);
    strv_clear(&folders);
}

component_t *components_first(void)
{
    return catalog;
}

static char *list_names(const char *framework, bool only_disabled)
{
    strv_t names = {0};
    for (const component_t *component = catalog; component; component = component->next)
        if (same_text(component->descriptor.framework, framework) &&
            !(only_disabled && component->descriptor.enabled))
            strv_add(&names, component->descriptor.name);
    char *text = names.count ? strv_join(&names, ", ") : xstrdup("none");
    strv_clear(&names);
    return text;
}

component_t *component_find(const char *framework, const char *name, problem_t *problem)
{
    component_t *component = lookup(framework, name);
    if (!component) {
        char *names = list_names(framework, false);
        problem_set(problem, STATUS_REFUSED,
                    "there is no %s component \"%s\" (found: %s); mca_base_component_path adds "
                    "folders to search",
                    framework, name, names);
        free(names);
    }
    return component;
}

static int by_priority(const void *a, const void *b)
{
    int32_t left = (*(component_t *const *) a)->descriptor.priority;
    int32_t right = (*(component_t *const *) b)->descriptor.priority;
    return (left < right) - (left > right);
}

static bool check_names(const char *framework, const strv_t *names, bool named, problem_t *problem)
{
    for (size_t i = 0; i < names->count; i++) {
        if (strchr(names->items[i], '^'))
            return refuse(problem, "%s: a list either includes or excludes; put one ^ at its start",
                          framework);
        if (component_find(framework, names->items[i], problem))
            continue;
        if (named)
            return false;
        log_notice("there is no %s component \"%s\" to exclude", framework, names->items[i]);
    }
    return true;
}

static bool refuse_empty(const char *framework, problem_t *problem)
{
    char *disabled = list_names(framework, true);
    if (same_text(disabled, "none"))
        problem_set(
            problem, STATUS_REFUSED,
            "no %s component is left to use; `rollcall info` lists those that are installed",
            framework);
    else
        problem_set(problem, STATUS_REFUSED,
                    "no %s component is left to use; enable a disabled one (%s) by naming it: "
                    "--mca %s NAME",
                    framework, disabled, framework);
    free(disabled);
    return false;
}

bool components_select(const char *framework, const char *request, selection_t *selection,
                       problem_t *problem)
{
    strv_t names = strv_split(request + (*request == '^'), ", ");
    *selection = (selection_t){.named = *request != '^' && names.count > 0};
    bool ok = check_names(framework, &names, selection->named, problem);
    bool allows_any = false;
    for (component_t *component = catalog; ok && component; component = component->next) {
        bool listed = strv_contains(&names, component->descriptor.name);
        bool is_allowed = same_text(component->descriptor.framework, framework) &&
                          (selection->named ? listed : component->descriptor.enabled && !listed);
        allows_any |= is_allowed;
        if (is_allowed && (selection->named || component_applies(component)))
            *APPEND(selection->items, selection->count) = component;
    }
    strv_clear(&names);
    if (!ok || selection->count == 0)
        return ok && (allows_any || refuse_empty(framework, problem));
    qsort(selection->items, selection->count, sizeof *selection->items, by_priority);
    return true;
}

static const void *plugin_load(const char *path, const char *symbol, problem_t *problem)
{
    /* Lazy binding spares us resolving the thousands of functions that libpmix and UCX never call.
     */
    void *handle = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    const void *found = handle ? dlsym(handle, symbol) : NULL;
    if (!found)
        problem_set(problem, STATUS_RUNTIME, "cannot load %s: %s", path, dlerror());
    return found;
}

const void *plugin_load_installed(const char *file, const char *symbol, problem_t *problem)
{
    char *folder = installed_path(ROLLCALL_PLUGIN_FOLDER), *path = absolute_path(folder, file);
    const void *found = plugin_load(path, symbol, problem);
    free(path);
    free(folder);
    return found;
}

const void *component_load(component_t *component, problem_t *problem)
{
    if (!component->module)
        component->module = plugin_load(component->path, "rollcall_module", problem);
    return component->module;
}
