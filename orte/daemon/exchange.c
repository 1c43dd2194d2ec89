/* What daemons send each other on the data plane: the steps of collectives, and one rank's data on
 * demand. Either can arrive before the launch of the job that it is about. */
#include <inttypes.h>

#include "opal/mca/params.h"
#include "orte/daemon/state.h"
#include "orte/mca/dataplane/base/ucx_settings.h"
#include "orte/oob/network.h"

typedef enum {
    PARCEL_COLLECTIVE, /* envelope, blocks */
    PARCEL_FETCH,      /* ticket, proc */
    PARCEL_FETCHED,    /* ticket, reply_t, data */
} parcel_t;

struct fetch {
    daemon_t *daemon;
    uint32_t asker, ticket;
    proc_t owner;
    fetch_t *prev, *next;
};

static void send_step(void *context, uint32_t peer, const grpcomm_envelope_t *envelope,
                      const blocks_t *blocks)
{
    daemon_t *daemon = context;
    packer_t header = {0};
    pack_u8(&header, PARCEL_COLLECTIVE);
    grpcomm_envelope_pack(&header, envelope);
    dataplane_send(daemon->plane, peer, &header, blocks_encode(blocks));
    local_job_t *job = local_job_find(daemon, envelope->group.scope);
    if (job) {
        job->times.messages++;
        job->times.bytes += GRPCOMM_ENVELOPE_BYTES + blocks_encoded_size(blocks);
    }
}

static void on_fault(void *context, const problem_t *problem)
{
    problem_t located;
    problem_set(&located, problem->status, "on %s: %s", daemon_name(context), problem->text);
    local_jobs_fail(context, &located);
}

static bool is_over(const daemon_t *daemon, uint32_t job)
{
    return job <= daemon->last_launched && !local_job_find(daemon, job);
}

static void take_step(daemon_t *daemon, uint32_t peer, unpacker_t *in)
{
    grpcomm_envelope_t envelope;
    grpcomm_envelope_unpack(in, &envelope);
    blocks_t *blocks = NULL;
    problem_t problem = {0};
    if (in->failed || !blocks_decode(in->rest, &blocks))
        problem_set(&problem, STATUS_RUNTIME, "a collective message from %s is damaged",
                    fleet_name(daemon->fleet, peer));
    else if (!is_over(daemon, envelope.group.scope) &&
             !grpcomm_deliver(daemon->grpcomm, &envelope, blocks))
        problem_set(&problem, STATUS_RUNTIME,
                    "more than %" PRId64
                    " MB of collective messages have come early; raise grpcomm_park_limit",
                    param_int("grpcomm_park_limit"));
    if (problem.status)
        on_fault(daemon, &problem);
    blocks_unref(blocks);
}

static void on_served(void *context, reply_t status, span_t data)
{
    fetch_t *fetch = context;
    packer_t header = {0};
    pack_u8(&header, PARCEL_FETCHED);
    pack_u32(&header, fetch->ticket);
    pack_u32(&header, status);
    dataplane_send(fetch->daemon->plane, fetch->asker, &header, data);
    free(fetch);
}

static void serve(fetch_t *fetch)
{
    daemon_t *daemon = fetch->daemon;
    const local_rank_t *rank = local_rank_find(daemon, fetch->owner);
    if (fetch->owner.job > daemon->last_launched)
        DL_APPEND(daemon->early_fetches, fetch);
    else if (!rank || (rank->ended && !rank->has_joined))
        on_served(fetch, REPLY_NOT_FOUND, (span_t){0});
    else
        pmi_serve(daemon->pmi, fetch->owner, (replier_t){on_served, fetch});
}

void exchange_serve_early_fetches(daemon_t *daemon)
{
    fetch_t *waiting = daemon->early_fetches, *fetch, *next;
    daemon->early_fetches = NULL;
    DL_FOREACH_SAFE (waiting, fetch, next)
        serve(fetch);
}

void exchange_fetch(void *context, proc_t owner, replier_t replier)
{
    daemon_t *daemon = context;
    const local_job_t *job = local_job_find(daemon, owner.job);
    if (!job || owner.rank >= job->job->map.size ||
        job->job->map.host[owner.rank] == daemon->self) {
        reply_to(replier, REPLY_NOT_FOUND, (span_t){0});
        return;
    }
    packer_t header = {0};
    pack_u8(&header, PARCEL_FETCH);
    pack_u32(&header, ticket_issue(&daemon->tickets, owner.job, replier));
    proc_pack(&header, owner);
    dataplane_send(daemon->plane, job->job->map.host[owner.rank], &header, (span_t){0});
}

static void on_parcel(void *context, uint32_t peer, span_t message)
{
    daemon_t *daemon = context;
    unpacker_t in = {.rest = message};
    parcel_t kind = unpack_u8(&in);
    if (kind == PARCEL_COLLECTIVE) {
        take_step(daemon, peer, &in);
    } else if (kind == PARCEL_FETCHED) {
        ticket_redeem(&daemon->tickets, &in);
    } else if (kind == PARCEL_FETCH) {
        fetch_t *fetch = NEW(fetch_t);
        *fetch = (fetch_t){.daemon = daemon, .asker = peer, .ticket = unpack_u32(&in)};
        fetch->owner = proc_unpack(&in);
        serve(fetch);
    }
}

void exchange_prepare_environment(void *context)
{
    daemon_t *daemon = context;
    if (daemon->environment_is_prepared || daemon->fleet->tree.size == 1)
        return;
    daemon->environment_is_prepared = true;
    uint32_t neighbour =
        daemon->self == DAEMON_HEAD ? 1 : tree_parent(daemon->fleet->tree, daemon->self);
    const link_t *link = router_link(daemon->router, neighbour);
    char *interface = link ? network_interface_of(link_fd(link)) : NULL;
    ucx_tune_this_process(interface);
    free(interface);
}

bool exchange_init(daemon_t *daemon, problem_t *problem)
{
    static const dataplane_handlers_t handlers = {on_parcel, on_fault,
                                                  exchange_prepare_environment};
    if (daemon->plane)
        return true;
    component_t *component = component_find("grpcomm", daemon->fleet->grpcomm, problem);
    if (!component || !grpcomm_choice_load(component, &daemon->choice, problem))
        return false;
    daemon->grpcomm = grpcomm_create(
        &daemon->choice, (uint64_t) param_int("grpcomm_park_limit") << 20, send_step, daemon);
    daemon->plane =
        dataplane_create(daemon->fleet, daemon->self, daemon->router, &handlers, daemon);
    return true;
}
