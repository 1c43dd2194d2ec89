#include "orte/libraries/invocation.h"

#include "opal/util/text.h"

/* Ranks inherit the first two variables, and may run mpirun themselves. They never get the others,
 * which choose PRRTE's command line, and which we would otherwise report as unknown parameters. */
static bool take_open_mpis_marks(void)
{
    bool is_marked =
        getenv("OMPI_TOOL_NAME") && getenv("OMPI_VERSION") &&
        (getenv("PRTE_MCA_schizo_proxy") != NULL || getenv("PRTE_MCA_personality") != NULL);
    if (is_marked) {
        unsetenv("PRTE_MCA_schizo_proxy");
        unsetenv("PRTE_MCA_personality");
    }
    return is_marked;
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
    if (take_open_mpis_marks()) {
        move_pmix_prefix(for_ranks);
        return (invocation_t){.name = plain_name(getenv("OMPI_TOOL_NAME")),
                              .open_mpi_version = getenv("OMPI_VERSION")};
    }
    const char *name = basename(path);
    return (invocation_t){.name = plain_name(name),
                          .has_hydras_name = strstr(name, ".hydra") || strstr(name, ".mpich")};
}
