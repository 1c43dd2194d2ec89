#include "orte/libraries/invocation.h"

#include "opal/util/text.h"

/* Open MPI sets these to choose PRRTE's command line, and we would report them as unknown
 * parameters. Its other variables prove nothing: ranks inherit those, and may run mpirun too. */
static bool take_personality(void)
{
    bool is_set = getenv("PRTE_MCA_schizo_proxy") || getenv("PRTE_MCA_personality");
    unsetenv("PRTE_MCA_schizo_proxy");
    unsetenv("PRTE_MCA_personality");
    return is_set;
}

/* An Open MPI that has been moved copies OPAL_PREFIX to PMIX_PREFIX, for the libpmix that it
 * bundles. The ranks need that, but our libpmix would load the other one's plugins. */
static void move_pmix_prefix(strv_t *for_ranks)
{
    const char *prefix = getenv("PMIX_PREFIX"), *open_mpis = getenv("OPAL_PREFIX");
    if (prefix && open_mpis && same_text(prefix, open_mpis)) {
        env_set(for_ranks, "PMIX_PREFIX", prefix);
        unsetenv("PMIX_PREFIX");
    }
}

/* Distributions add suffixes, as in mpiexec.openmpi. */
static const char *plain_name(const char *name)
{
    return after_prefix(name, "mpiexec")  ? "mpiexec"
           : after_prefix(name, "oshrun") ? "oshrun"
                                          : "mpirun";
}

invocation_t invocation_take(const char *path, strv_t *for_ranks)
{
    const char *tool = getenv("OMPI_TOOL_NAME"), *version = getenv("OMPI_VERSION");
    if (tool && version && take_personality()) {
        move_pmix_prefix(for_ranks);
        return (invocation_t){.name = plain_name(tool), .open_mpi_version = version};
    }
    const char *name = basename(path);
    return (invocation_t){.name = plain_name(name),
                          .has_hydras_name = strstr(name, ".hydra") || strstr(name, ".mpich")};
}
