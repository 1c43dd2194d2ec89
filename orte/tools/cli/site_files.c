#include "orte/tools/cli/site_files.h"

#include <unistd.h>

#include "opal/util/files.h"
#include "opal/util/text.h"
#include "orte/libraries/linkage.h"
#include "orte/libraries/open_mpi.h"

/* False if the command has some other MPI. */
static bool find_library(const strv_t *argv, const strv_t *env, char **library)
{
    linkage_t linkage = linkage_of_command(argv, NULL, env);
    *library = linkage_find(&linkage, OPEN_MPI_SONAME, NULL, env);
    bool may_have = *library || !linkage_has_mpich(&linkage);
    linkage_clear(&linkage);
    return may_have;
}

strv_t site_files_find(const request_t *request)
{
    strv_t env = {0}, files = {0};
    strv_extend(&env, environ);
    const strv_t *argv =
        request && request->segment_count ? &request->segments->program.argv : NULL;
    char *library = NULL;
    bool may_have = !argv || argv->count == 0 || find_library(argv, &env, &library);
    if (may_have && !library)
        find_library(&(strv_t){(char *[]){"ompi_info", NULL}, 1}, &env, &library);
    if (may_have && (library || getenv("OPAL_SYSCONFDIR") || getenv("OPAL_PREFIX"))) {
        char *folder = open_mpi_site_folder(library, &env);
        strv_take(&files, absolute_path(folder, "prte-mca-params.conf"));
        strv_take(&files, absolute_path(folder, OPEN_MPI_SITE_FILE));
        strv_take(&files, absolute_path(folder, OPEN_MPI_OVERRIDE_FILE));
        free(folder);
    }
    free(library);
    strv_clear(&env);
    return files;
}
