/* Sets the ranks' variables. */
#include "orte/daemon/local_job.h"
#include "orte/features/jax/jax.h"
#include "orte/hooks/hooks.h"
#include "orte/libraries/variables.h"

static void *create(local_job_t *job)
{
    return features_find(&local_job_description(job)->features, &jax_feature) ? job : NULL;
}

/* JAX would use the GPU whose index is the local rank, but a rank that has been given GPUs sees no
 * others, and counts its own from 0. */
static void number_gpus(const char *gpus, strv_t *env)
{
    strv_t ids = strv_split(gpus, ","), indexes = {0};
    for (size_t i = 0; i < ids.count; i++)
        strv_addf(&indexes, "%zu", i);
    char *list = strv_join(&indexes, ",");
    env_default(env, "JAX_LOCAL_DEVICE_IDS", list);
    free(list);
    strv_clear(&indexes);
    strv_clear(&ids);
}

static void set_environment(void *local_job, uint32_t index, strv_t *env)
{
    const job_t *job = local_job_description(local_job);
    const jax_options_t *options = features_find(&job->features, &jax_feature);
    uint32_t self = overlay_self(local_job_needs(local_job)->overlay);
    uint32_t rank = roster_ranks(&job->roster, self)[index];
    const char *given = env_get(&job->programs[job->map.program[rank]].env, OPEN_MPI_LAUNCHER_URI);
    open_mpi_set_hidden_uri(given ? given : options->uri, env);
    if (*map_gpus(&job->map, rank))
        number_gpus(map_gpus(&job->map, rank), env);
}

DAEMON_HOOKS(jax, .job = {.create = create, .set_environment = set_environment})
