#include "orte/features/torch/head.h"

#include "opal/util/text.h"
#include "orte/net/network.h"

struct torch {
    const head_parts_t *head;
    const owner_t *owner;
    enum { UNASKED, ASKED, ANSWERED } state;
    watch_t *done;
    answer_t answer;
};

torch_t *torch_create(const head_parts_t *head, const owner_t *owner)
{
    return owner->submission->options.for_torch
               ? xmemdup(&(torch_t){head, .owner = owner}, sizeof(torch_t))
               : NULL;
}

void torch_destroy(torch_t *torch)
{
    if (!torch)
        return;
    reducer_cancel(torch->head->reducer, torch);
    answer_clear(&torch->answer);
    free(torch);
}

static void on_ports(void *context, answer_t *answer)
{
    torch_t *torch = context;
    answer_merge(&torch->answer, answer);
    torch->state = ANSWERED;
    watch_trigger(torch->done);
}

bool torch_ensure(torch_t *torch, watch_t *done)
{
    if (torch && torch->state == UNASKED) {
        torch->state = ASKED;
        torch->done = done;
        reducer_ask(torch->head->reducer, &(question_t){.kind = QUESTION_PORT}, on_ports, torch);
    }
    return !torch || torch->state == ANSWERED;
}

/* A host's name may be an alias that only ssh knows, or stand for loopback. The addresses of the
 * control links are known to work. */
static const char *find_address(const torch_t *torch, uint32_t host)
{
    const fleet_t *fleet = torch->head->fleet;
    const char *address = NULL;
    for (const free_port_t *port = torch->answer.ports;
         port < torch->answer.ports + torch->answer.port_count; port++) {
        if (port->daemon == host && port->address)
            return port->address;
        if (!address && port->daemon != DAEMON_HEAD &&
            tree_parent(tree_of(fleet), port->daemon) == host)
            address = port->parent_address;
    }
    const char *name = fleet_name(fleet, host);
    return address ? address : host == fleet->launch_daemon ? network_host_name() : name;
}

static uint32_t find_port(const torch_t *torch, uint32_t host)
{
    enum { TORCH_DEFAULT_PORT = 29500 };
    for (size_t i = 0; i < torch->answer.port_count; i++)
        if (torch->answer.ports[i].daemon == host && torch->answer.ports[i].port)
            return torch->answer.ports[i].port;
    return TORCH_DEFAULT_PORT;
}

void torch_describe(const torch_t *torch, job_t *job)
{
    job->options.for_torch &= !job->parent.job;
    if (!job->options.for_torch)
        return;
    uint32_t host = job->map.host[0];
    strv_t common = {0};
    env_set(&common, "MASTER_ADDR",
            job->roster.host_count == 1 ? "127.0.0.1" : find_address(torch, host));
    env_setf(&common, "MASTER_PORT", "%u", find_port(torch, host));
    env_setf(&common, "TORCHELASTIC_MAX_RESTARTS", "%u", torch->owner->submission->restarts);
    env_setf(&common, "TORCHELASTIC_RUN_ID", "%s-%u", torch->head->fleet->id.text,
             torch->owner->session);
    env_set(&common, "TORCHELASTIC_USE_AGENT_STORE", "False"); /* so rank 0 serves the store */
    env_set(&common, "ROLE_NAME", "default");
    for (size_t i = 0; i < job->program_count; i++)
        env_inherit(&job->programs[i].env, &common);
    strv_clear(&common);
}
