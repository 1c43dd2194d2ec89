#include "orte/libraries/treematch.h"

#include "opal/util/text.h"

#define FRAMEWORK "OMPI_MCA_topo"

/* MPI_Dist_graph_create_adjacent never reorders. */
static bool is_called(const linkage_t *linkage)
{
    return linkage_has_symbol(linkage, "MPI_Dist_graph_create") ||
           linkage_has_symbol(linkage, "mpi_dist_graph_create_") ||
           linkage_has_symbol(linkage, "mpi_dist_graph_create_f08_");
}

/* Open MPI 5 is linked with its libpmix, and Open MPI 4 loads the system's from a plugin. */
static bool has_faulty_pmix(const char *open_mpi, const strv_t *env)
{
    linkage_t linkage = linkage_of_file(open_mpi);
    char *pmix = linkage_mentions(&linkage, PMIX_SONAME)
                     ? linkage_find(&linkage, PMIX_SONAME, NULL, env)
                     : linkage_find_library(PMIX_SONAME, env_get(env, "LD_LIBRARY_PATH"));
    bool is_faulty = linkage_is_pmix_4_2_2(pmix);
    free(pmix);
    linkage_clear(&linkage);
    return is_faulty;
}

reordering_t treematch_guess(const linkage_t *program, const char *open_mpi, const strv_t *env)
{
    if (!is_called(program) || linkage_has_mpich(program))
        return REORDERING_UNSEEN;
    return open_mpi && has_faulty_pmix(open_mpi, env) ? REORDERING_ON_ONE_HOST : REORDERING_WANTED;
}

bool treematch_is_chosen(const strv_t *env)
{
    const char *list = env_get(env, FRAMEWORK);
    return list && *list != '^' && strstr(list, "treematch");
}

void treematch_exclude(const open_mpi_settings_t *settings, strv_t *env)
{
    const char *list =
        env_get(env, FRAMEWORK) ? env_get(env, FRAMEWORK) : env_get(&settings->values, FRAMEWORK);
    if (list && *list == '^')
        env_setf(env, FRAMEWORK, "%s,treematch", list);
    else if (!list || !*list || strstr(list, "treematch"))
        env_set(env, FRAMEWORK, "^treematch");
}
