/* Makes each job's URI. */
#include "orte/features/jax/jax.h"
#include "orte/head/parts.h"
#include "orte/hooks/hooks.h"

/* JAX divides the job id by this, and then picks one of as many ports from the first. */
enum { PORT_COUNT = 4096, FIRST_PORT = 61440 };

static void *create(const head_parts_t *head, const owner_t *owner)
{
    return (void *) head;
}

/* The launch's id is random, and a restart has the next job id, so it gets another port. */
static void launch(void *state, const running_job_t *running)
{
    const head_parts_t *head = state;
    job_t *job = running->description;
    const char *address = inventory_address_of_rank_0(head->inventory, job);
    unsigned port = (strtoull(head->fleet->id.text, NULL, 16) + job->id) % PORT_COUNT;
    jax_options_t *options = features_enable(&job->features, &jax_feature);
    options->uri = xasprintf(strchr(address, ':') ? "%u.0;tcp6://[%s]:%u" : "%u.0;tcp://%s:%u",
                             port * PORT_COUNT, address, FIRST_PORT + port);
}

HEAD_HOOKS(jax, .session = {.create = create, .launch = launch})
