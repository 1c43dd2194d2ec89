#include "orte/libraries/wrappers.h"

#include <unistd.h>

#include "opal/sys/files.h"
#include "opal/util/text.h"
#include "orte/libraries/linkage.h"

bool wrapper_is_mpichs(void)
{
    strv_t env = {0};
    strv_extend(&env, environ);
    char *path = linkage_find_program("mpicc", NULL, &env);
    char *script = path ? file_read(path, NULL) : NULL;
    bool is_mpichs = script && strstr(script, "\nMPICH_VERSION=");
    free(script);
    free(path);
    strv_clear(&env);
    return is_mpichs;
}

/* Hydra sets MPIR_CVAR_CH3_INTERFACE_HOSTNAME, which chooses a network. No MPICH reads this one. */
void wrapper_mark_as_mpichs(strv_t *env)
{
    env_set(env, "MPIR_CVAR_CH3_LAUNCHER", "rollcall");
}
