/* Names a free port, and sets the variables that differ by host or by rank. */
#include "orte/daemon/parts.h"
#include "orte/features/torch/torch.h"
#include "orte/hooks/hooks.h"
#include "orte/net/network.h"

static void find_port(void *context, asking_t asking, const void *question)
{
    const daemon_parts_t *daemon = context;
    free_ports_t ports = {0};
    *APPEND(ports.items, ports.count) =
        (free_port_t){.daemon = daemon->self, .port = network_find_free_port()};
    reducer_answer(asking, &ports);
}

static void *create(daemon_parts_t *daemon)
{
    reducer_respond(daemon->reducer, &port_question, find_port, daemon);
    return daemon;
}

static void *create_for_job(local_job_t *job)
{
    return features_find(&local_job_description(job)->features, &torch_feature) ? job : NULL;
}

/* Ranks that have the same cpus, or are not bound, divide them. */
static void limit_threads(strv_t *env, const job_t *job, uint32_t self, uint32_t rank)
{
    const uint32_t *local = roster_ranks(&job->roster, self);
    uint32_t sharers = 0;
    for (uint32_t i = 0; i < roster_count(&job->roster, self); i++)
        sharers += job->map.cpus[local[i]] == job->map.cpus[rank];
    uint32_t cores = hardware_count_cores(map_cpus(&job->map, rank)) / MAX(sharers, 1);
    env_setf(env, "OMP_NUM_THREADS", "%u", MAX(cores, 1));
}

static void set_environment(void *local_job, uint32_t index, strv_t *env)
{
    const job_t *job = local_job_description(local_job);
    uint32_t self = overlay_self(local_job_needs(local_job)->overlay);
    uint32_t rank = roster_ranks(&job->roster, self)[index];
    env_setf(env, "WORLD_SIZE", "%u", job->map.size);
    env_setf(env, "ROLE_WORLD_SIZE", "%u", job->map.size);
    env_setf(env, "LOCAL_WORLD_SIZE", "%u", roster_count(&job->roster, self));
    env_setf(env, "GROUP_RANK", "%u", roster_position(&job->roster, self));
    env_setf(env, "GROUP_WORLD_SIZE", "%zu", job->roster.host_count);
    env_setf(env, "RANK", "%u", rank);
    env_setf(env, "ROLE_RANK", "%u", rank);
    env_setf(env, "LOCAL_RANK", "%u", index);
    env_setf(env, "TORCHELASTIC_RESTART_COUNT", "%u", job->numbering.restart_count);
    env_default(env, "TORCH_NCCL_ASYNC_ERROR_HANDLING", "1");
    env_default(env, "TORCHELASTIC_ERROR_FILE", "/dev/null"); /* the traceback is printed anyway */
    if (!env_get(env, "OMP_NUM_THREADS"))
        limit_threads(env, job, self, rank);
}

DAEMON_HOOKS(torch, .create = create,
             .job = {.create = create_for_job, .set_environment = set_environment})
