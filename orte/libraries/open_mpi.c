#include "orte/libraries/open_mpi.h"

#include <stdlib.h>
#include <unistd.h>

#include "opal/sys/elf_file.h"
#include "opal/sys/files.h"
#include "opal/util/text.h"

#define PACKAGED_FOLDER "/etc/openmpi"

static bool read_setting(void *context, char *line, size_t number, problem_t *problem)
{
    open_mpi_settings_t *settings = context;
    assignment_t setting;
    if (!assignment_parse(line, &setting, problem)) {
        settings->is_complete = false;
        return true;
    }
    char *name = xasprintf("OMPI_MCA_%s", setting.name);
    env_set(&settings->values, name, setting.value);
    if (!setting.is_verbatim)
        env_set(&settings->doubtful, name, setting.value);
    free(name);
    return true;
}

static bool read_file(open_mpi_settings_t *settings, const char *folder, const char *name)
{
    char *path = absolute_path(folder, name);
    bool is_read = lines_read(path, "parameter file", read_setting, settings, &(problem_t){0});
    settings->is_complete &= is_read || access(path, F_OK) != 0;
    free(path);
    return is_read;
}

char *open_mpi_site_folder(const char *library, const strv_t *env)
{
    if (env_get(env, "OPAL_SYSCONFDIR"))
        return xstrdup(env_get(env, "OPAL_SYSCONFDIR"));
    if (env_get(env, "OPAL_PREFIX"))
        return xasprintf("%s/etc", env_get(env, "OPAL_PREFIX"));
    if (!library)
        return xstrdup(PACKAGED_FOLDER);
    char *folder = xasprintf("%.*s/../etc", (int) (strrchr(library, '/') - library), library),
         *file = absolute_path(folder, OPEN_MPI_SITE_FILE);
    if (!file_allows(file, F_OK) &&
        (after_prefix(library, "/usr/lib/") || after_prefix(library, "/lib/")))
        replace_text(&folder, PACKAGED_FOLDER);
    free(file);
    return folder;
}

static void read_named_files(open_mpi_settings_t *settings, const strv_t *env)
{
    static const char *const lists[] = {"OMPI_MCA_mca_param_files", "OMPI_MCA_mca_base_param_files",
                                        "OMPI_MCA_mca_base_override_param_file", NULL};
    for (const char *const *list = lists; *list; list++) {
        strv_t paths = strv_split(env_get(env, *list) ? env_get(env, *list) : "", ",:");
        for (size_t i = 0; i < paths.count; i++)
            read_file(settings, env_get(env, "PWD"), paths.items[i]);
        strv_clear(&paths);
    }
}

open_mpi_settings_t open_mpi_read_settings(const char *library, const strv_t *env)
{
    open_mpi_settings_t settings = {.is_complete = library && env_get(env, "HOME")};
    char *folder = open_mpi_site_folder(library, env);
    bool has_site_file = read_file(&settings, folder, OPEN_MPI_SITE_FILE);
    settings.is_complete &= has_site_file;
    if (env_get(env, "HOME"))
        read_file(&settings, env_get(env, "HOME"), ".openmpi/mca-params.conf");
    read_named_files(&settings, env);
    env_merge(&settings.values, env);
    open_mpi_settings_t override = {0};
    read_file(&override, folder, OPEN_MPI_OVERRIDE_FILE);
    settings.overridden = override.values;
    strv_clear(&override.doubtful);
    env_merge(&settings.values, &settings.overridden);
    free(folder);
    return settings;
}

void open_mpi_settings_clear(open_mpi_settings_t *settings)
{
    strv_clear(&settings->values);
    strv_clear(&settings->overridden);
    strv_clear(&settings->doubtful);
}

void open_mpi_default(const open_mpi_settings_t *settings, strv_t *env, const char *name,
                      const char *value)
{
    if (!env_get(&settings->values, name))
        env_default(env, name, value);
}

bool open_mpi_has_ulfm(const char *library)
{
    static const char call[] = "MPIX_Comm_revoke";
    bytes_t *names;
    elf_read_sections(library, (const char *[]){".dynstr"}, &names, 1);
    bool has = !names || memmem(names->data, names->size, call, sizeof call);
    bytes_unref(names);
    return has;
}
