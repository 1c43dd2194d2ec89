/* A variable replaces the value in Open MPI's parameter files, so their exclusions must be found
 * and kept: dropping one could change the transport. When in doubt, nothing is done. */
#include "orte/libraries/shortcuts.h"

#include <unistd.h>

#include "opal/sys/files.h"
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

static bool has_views(const strv_t *settings)
{
    for (size_t i = 0; i < settings->count; i++)
        if (env_entry_matches_any(settings->items[i], hands_off))
            return true;
    const char *pml = env_get(settings, "OMPI_MCA_pml");
    return pml && (*pml == '^' ? strstr(pml, "ob1")
                               : strstr(pml, "cm")); /* then an MTL must do the work */
}

/* A list that the user wrote is only ever made longer, and never one that is in the override file,
 * where Open MPI would warn of our variable, or one that Open MPI may read otherwise than we do. */
static void exclude(const char *variable, const char *components,
                    const open_mpi_settings_t *settings, strv_t *env)
{
    const char *old = env_get(&settings->values, variable);
    if (env_get(&settings->overridden, variable) || env_get(&settings->doubtful, variable))
        return;
    if (!old)
        env_setf(env, variable, "^%s", components);
    else if (*old == '^' && !strpbrk(old, " \t#\"'"))
        env_setf(env, variable, "%s,%s", old, components);
}

void shortcuts_apply(const open_mpi_settings_t *settings, strv_t *env)
{
    if (settings->is_complete && !has_views(&settings->values) && !fabric_is_present()) {
        exclude("OMPI_MCA_mtl", "psm,psm2,ofi", settings, env);
        exclude("OMPI_MCA_btl", "ofi", settings, env);
    }
}
