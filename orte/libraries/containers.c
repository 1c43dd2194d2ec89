#include "orte/libraries/containers.h"

#include "orte/libraries/linkage.h"
#include "orte/libraries/mpi_use.h"

static bool names_runtime(const char *text)
{
    static const char *const runtimes[] = {"apptainer", "singularity", "bwrap",  "ch-run",
                                           "podman",    "podman-hpc",  "docker", "enroot",
                                           "sarus",     "shifter",     NULL};
    strv_t words = strv_split(text, " \t\n;&|()\"'");
    bool names = false;
    for (size_t i = 0; i < words.count; i++)
        names |= env_entry_matches_any(basename(words.items[i]), runtimes);
    strv_clear(&words);
    return names;
}

/* The arguments of such a program are its own, whatever they are called. */
static bool is_linked_with_mpi(const char *path)
{
    linkage_t linkage = path ? linkage_of_file(path) : (linkage_t){0};
    bool is = linkage_has_pmi_client(&linkage);
    linkage_clear(&linkage);
    return is;
}

bool command_enters_container(const strv_t *argv, const char *wdir, const strv_t *env)
{
    char *command = strv_join(argv, " "), *path = linkage_find_program(argv->items[0], wdir, env),
         *script = path ? shell_script_read(path) : NULL;
    bool enters =
        (names_runtime(command) && !is_linked_with_mpi(path)) || (script && names_runtime(script));
    free(script);
    free(path);
    free(command);
    return enters;
}

void container_avoid_fragile_store(strv_t *env)
{
    const char *stores = env_get(env, "PMIX_GDS_MODULE");
    if (stores && strstr(stores, "shmem"))
        env_set(env, "PMIX_GDS_MODULE", "hash");
}
