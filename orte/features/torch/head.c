/* Settles where the ranks meet. */
#include "orte/features/torch/torch.h"
#include "orte/head/parts.h"
#include "orte/hooks/hooks.h"

typedef struct {
    const head_parts_t *head;
    const owner_t *owner;
    enum { UNASKED, ASKED, ANSWERED } state;
    watch_t *wake;
    free_ports_t ports;
} torch_t;

static void *create(const head_parts_t *head, const owner_t *owner)
{
    return features_find(&owner->submission->features, &torch_feature)
               ? xmemdup(&(torch_t){.head = head, .owner = owner}, sizeof(torch_t))
               : NULL;
}

static void forget_ports(void *state)
{
    torch_t *torch = state;
    reducer_cancel(torch->head->reducer, torch);
    payload_clear(&port_question.answer, &torch->ports);
    torch->state = UNASKED;
}

static void destroy(void *torch)
{
    forget_ports(torch);
    free(torch);
}

static void on_ports(void *context, void *ports)
{
    torch_t *torch = context;
    port_question.merge(&torch->ports, ports);
    torch->state = ANSWERED;
    watch_trigger(torch->wake);
}

static bool prepare(void *state, const map_t *map, watch_t *wake)
{
    torch_t *torch = state;
    if (torch->state == UNASKED) {
        torch->state = ASKED;
        torch->wake = wake;
        reducer_ask(torch->head->reducer, &port_question, NULL, 0, on_ports, torch);
    }
    return torch->state == ANSWERED;
}

static uint32_t find_port(const torch_t *torch, uint32_t host)
{
    enum { TORCH_DEFAULT_PORT = 29500 };
    for (size_t i = 0; i < torch->ports.count; i++)
        if (torch->ports.items[i].daemon == host && torch->ports.items[i].port)
            return torch->ports.items[i].port;
    return TORCH_DEFAULT_PORT;
}

/* Sets the variables that all ranks have in common, unless -x has. */
static void launch(void *state, const running_job_t *running)
{
    const torch_t *torch = state;
    job_t *job = running->description;
    if (job->parent.job)
        return;
    features_enable(&job->features, &torch_feature);
    strv_t common = {0};
    env_set(&common, "MASTER_ADDR", inventory_address_of_rank_0(torch->head->inventory, job));
    env_setf(&common, "MASTER_PORT", "%u", find_port(torch, job->map.host[0]));
    env_setf(&common, "TORCHELASTIC_MAX_RESTARTS", "%u", torch->owner->submission->restarts);
    env_setf(&common, "TORCHELASTIC_RUN_ID", "%s-%u", torch->head->fleet->id.text,
             torch->owner->session);
    env_set(&common, "TORCHELASTIC_USE_AGENT_STORE", "False"); /* so rank 0 serves the store */
    env_set(&common, "ROLE_NAME", "default");
    for (size_t i = 0; i < job->program_count; i++)
        env_inherit(&job->programs[i].env, &common);
    strv_clear(&common);
}

HEAD_HOOKS(torch, .session = {.create = create,
                              .destroy = destroy,
                              .prepare = prepare,
                              .launch = launch,
                              .restart = forget_ports})
