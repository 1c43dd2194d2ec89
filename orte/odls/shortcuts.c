/* Merely loading the PSM libraries takes 200 ms, and closing an OFI component that failed takes a
 * second. A variable replaces the value in Open MPI's parameter files, so their exclusions must be
 * found and kept: dropping one could change the transport. When in doubt, nothing is done. */
#include "orte/odls/shortcuts.h"

#include <unistd.h>

#include "opal/util/files.h"
#include "opal/util/text.h"
#include "orte/hardware/fabric.h"

/* A user who sets any of these has views on the transport, or on where the files are. */
static const char *const hands_off[] = {"FI_*",
                                        "PSM*",
                                        "OMPI_MCA_mtl_*",
                                        "OMPI_MCA_btl_ofi_*",
                                        "OMPI_MCA_opal_common_ofi_*",
                                        "OMPI_MCA_mca_param_files",
                                        "OMPI_MCA_mca_base_param_file*",
                                        "OMPI_MCA_mca_base_envar_file_prefix",
                                        "OMPI_MCA_mca_base_override_param_file",
                                        "OPAL_PREFIX",
                                        "OPAL_SYSCONFDIR",
                                        "OPAL_DESTDIR",
                                        "LD_PRELOAD",
                                        NULL};

static bool read_setting(void *context, char *line, size_t number, problem_t *problem)
{
    char *value = strchr(line, '=');
    if (!value)
        return false; /* some syntax that we do not know */
    *value++ = '\0';
    char *name = xasprintf("OMPI_MCA_%s", trim(line));
    env_set(context, name, trim(value));
    free(name);
    return true;
}

static bool read_file(char *path, strv_t *settings)
{
    bool ok = lines_read(path, "parameter file", read_setting, settings, &(problem_t){0});
    free(path);
    return ok;
}

/* The site's file, then the user's, then the environment. */
static bool read_settings(const char *library, const strv_t *env, strv_t *settings)
{
    int folder = (int) (strrchr(library, '/') - library);
    bool is_packaged = after_prefix(library, "/usr/lib/") || after_prefix(library, "/lib/");
    bool ok =
        read_file(xasprintf("%.*s/../etc/openmpi-mca-params.conf", folder, library), settings) ||
        (is_packaged && settings->count == 0 &&
         read_file(xstrdup("/etc/openmpi/openmpi-mca-params.conf"), settings));
    const char *home = env_get(env, "HOME");
    if (!ok || !home)
        return false;
    char *own = xasprintf("%s/.openmpi/mca-params.conf", home);
    if (access(own, F_OK) == 0)
        ok = read_file(xstrdup(own), settings);
    free(own);
    env_merge(settings, env);
    return ok;
}

static bool has_views(const strv_t *settings)
{
    for (size_t i = 0; i < settings->count; i++)
        if (env_entry_matches_any(settings->items[i], hands_off))
            return true;
    const char *pml = env_get(settings, "OMPI_MCA_pml");
    return pml && (*pml == '^' ? strstr(pml, "ob1")
                               : strstr(pml, "cm")); /* then an MTL must do the work */
}

static void exclude(const char *variable, const char *components, const strv_t *settings,
                    strv_t *env)
{
    const char *old = env_get(settings, variable);
    if (!old || !*old)
        env_setf(env, variable, "^%s", components);
    else if (*old == '^' && !strpbrk(old, " \t#\"'"))
        env_setf(env, variable, "%s,%s", old, components);
}

void shortcuts_apply(const linkage_t *program, const char *wdir, strv_t *env)
{
    char *library = linkage_find(program, OPEN_MPI_SONAME, wdir, env);
    strv_t settings = {0};
    if (library && !fabric_is_present() && read_settings(library, env, &settings) &&
        !has_views(&settings)) {
        exclude("OMPI_MCA_mtl", "psm,psm2,ofi", &settings, env);
        exclude("OMPI_MCA_btl", "ofi", &settings, env);
    }
    strv_clear(&settings);
    free(library);
}
