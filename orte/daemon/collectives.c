/* Carries the steps of collectives as MSG_STEP, and runs the xcast of the fleet's hosts. A step for
 * a job that has been dropped is discarded, since the base would park it for ever; a step for a job
 * that is yet to come is kept. The xcast starts only once on each daemon, however often the head
 * asks, so all daemons give it the same sequence number. */
#include "orte/daemon/collectives.h"

#include "orte/daemon/parts.h"

#include <inttypes.h>

struct collectives {
    const daemon_parts_t *daemon;
    grpcomm_t *base;
    meter_t *meter;         /* or NULL */
    idset_t open_transfers; /* rising */
    uint32_t last_transfer;
    struct {
        uint32_t *daemons; /* NULL unless the xcast is under way */
        asking_t asking;   /* the latest, as the head may ask again */
    } sharing;             /* the xcast of the fleet's hosts */
};

static void count(meter_t *meter, bool is_sent, const grpcomm_envelope_t *envelope, uint64_t bytes)
{
    if (!meter || !grpcomm_is_same_group(&meter->group, &envelope->group))
        return;
    traffic_t *traffic = is_sent ? &meter->sent : &meter->received;
    traffic->messages++;
    traffic->bytes += GRPCOMM_ENVELOPE_BYTES + bytes;
    meter->steps = MAX(meter->steps, envelope->depth);
}

static void fail_scope(const collectives_t *collectives, uint32_t scope, const problem_t *problem)
{
    if (scope < TRANSFER_SCOPES)
        overlay_report_problem(collectives->daemon->overlay, scope, problem);
    else
        overlay_tell_head(collectives->daemon->overlay,
                          &(message_t){.type = MSG_TRANSFER_FAILED,
                                       .request = scope - TRANSFER_SCOPES,
                                       .text = problem->text});
}

static void send_step(void *context, uint32_t peer, const grpcomm_envelope_t *envelope,
                      const blocks_t *blocks)
{
    const collectives_t *collectives = context;
    problem_t problem;
    if (!payload_check_size(blocks_encoded_size(blocks), &problem)) {
        fail_scope(collectives, envelope->group.scope, &problem);
        return;
    }
    dataplane_send(collectives->daemon->plane, peer,
                   &(message_t){.type = MSG_STEP, .step = {*envelope, blocks_encode(blocks)}});
    count(collectives->meter, true, envelope, blocks_encoded_size(blocks));
    local_job_t *job = job_table_find(collectives->daemon->jobs, envelope->group.scope);
    if (job)
        local_job_count_message(job, GRPCOMM_ENVELOPE_BYTES + blocks_encoded_size(blocks));
}

void collectives_destroy(collectives_t *collectives)
{
    grpcomm_destroy(collectives->base);
    free(collectives->sharing.daemons);
    idset_clear(&collectives->open_transfers);
    free(collectives);
}

grpcomm_t *collectives_base(const collectives_t *collectives)
{
    return collectives->base;
}

void collectives_open_transfer(collectives_t *collectives, uint32_t number)
{
    idset_add(&collectives->open_transfers, number);
    collectives->last_transfer = number;
}

void collectives_close_transfer(collectives_t *collectives, uint32_t number)
{
    idset_t were_open = idset_take(&collectives->open_transfers);
    for (size_t i = 0; i < were_open.count; i++)
        if (were_open.items[i] != number)
            idset_add(&collectives->open_transfers, were_open.items[i]);
    idset_clear(&were_open);
    grpcomm_forget(collectives->base, TRANSFER_SCOPES + number);
}

static bool is_over(const collectives_t *collectives, uint32_t scope)
{
    const idset_t *open = &collectives->open_transfers;
    if (scope >= TRANSFER_SCOPES)
        return scope - TRANSFER_SCOPES <= collectives->last_transfer &&
               !ids_find(open->items, open->count, scope - TRANSFER_SCOPES);
    return scope != FLEET_SCOPE && !job_table_is_yet_to_come(collectives->daemon->jobs, scope) &&
           !job_table_find(collectives->daemon->jobs, scope);
}

static void on_step(void *context, message_t *message)
{
    const collectives_t *collectives = context;
    const fleet_t *fleet = collectives->daemon->fleet;
    const grpcomm_envelope_t *envelope = &message->step.envelope;
    blocks_t *blocks = NULL;
    problem_t problem = {0};
    count(collectives->meter, false, envelope, message->step.blocks.size);
    if (!blocks_decode(message->step.blocks, &blocks))
        problem_set(&problem, STATUS_RUNTIME, "a collective message from %s is damaged",
                    fleet_name(fleet, message->source));
    else if (!is_over(collectives, envelope->group.scope) &&
             !grpcomm_deliver(collectives->base, envelope, blocks))
        problem_set(
            &problem, STATUS_RUNTIME,
            "more than %u MB of collective messages have come early; raise grpcomm_park_limit",
            fleet->params.grpcomm_park_limit);
    if (problem.status)
        fail_scope(collectives, envelope->group.scope, &problem);
    blocks_unref(blocks);
}

static void on_hosts_shared(void *context, const blocks_t *result, const char *failure)
{
    collectives_t *collectives = context;
    free(collectives->sharing.daemons);
    collectives->sharing.daemons = NULL;
    bool is_head = collectives->daemon->self == DAEMON_HEAD;
    if (!failure &&
        (is_head || fleet_decode_hosts(collectives->daemon->fleet, blocks_payloads(result)))) {
        reducer_answer(collectives->sharing.asking, NULL);
        return;
    }
    problem_t problem;
    problem_set(&problem, STATUS_RUNTIME, "the list of hosts did not arrive: %s",
                failure ? failure : "it is damaged");
    overlay_report_problem(collectives->daemon->overlay, FLEET_SCOPE, &problem);
}

/* A latecomer takes no part, as its welcome has the whole list. */
static void share_hosts(void *context, asking_t asking, const void *question)
{
    collectives_t *collectives = context;
    const fleet_t *fleet = collectives->daemon->fleet;
    uint32_t self = collectives->daemon->self, size = fleet_launch_size(fleet);
    bool has_begun = collectives->sharing.asking.id != 0 || self >= size;
    collectives->sharing.asking = asking;
    if (has_begun && !collectives->sharing.daemons)
        reducer_answer(asking, NULL);
    if (has_begun)
        return;
    idset_t members = {0};
    for (uint32_t daemon = 0; daemon < size; daemon++)
        if (!membership_is_lost(overlay_membership(collectives->daemon->overlay), daemon))
            idset_add(&members, daemon);
    const uint32_t *own = ids_find(members.items, members.count, self);
    collectives->sharing.daemons = members.items;
    if (!own) /* this daemon has been expelled, and is exiting */
        return;
    bytes_t *hosts = self == DAEMON_HEAD ? fleet_encode_hosts(fleet, 0, size) : NULL;
    grpcomm_start(collectives->base, &(grpcomm_call_t){.group = {.scope = FLEET_SCOPE},
                                                       .operation = GRPCOMM_XCAST,
                                                       .daemons = members.items,
                                                       .size = (uint32_t) members.count,
                                                       .self = (uint32_t) (own - members.items),
                                                       .root = DAEMON_HEAD,
                                                       .contribution = span_of(hosts),
                                                       .done = on_hosts_shared,
                                                       .context = collectives});
    bytes_unref(hosts);
}

void collectives_meter(collectives_t *collectives, meter_t *meter)
{
    collectives->meter = meter;
}

bool collectives_serve_fleet(const collectives_t *collectives)
{
    return collectives->sharing.daemons || collectives->meter;
}

static void on_lost(void *context, message_t *message)
{
    grpcomm_daemon_lost(((collectives_t *) context)->base, message->lost);
}

collectives_t *collectives_create(const daemon_parts_t *daemon, const grpcomm_choice_t *choice)
{
    static const handler_t from_peers[] = {{MSG_STEP, on_step}, {0}},
                           from_head[] = {{MSG_LOST, on_lost}, {0}};
    collectives_t *collectives = NEW(collectives_t);
    *collectives = (collectives_t){
        .daemon = daemon,
        .base = grpcomm_create(choice, (uint64_t) daemon->fleet->params.grpcomm_park_limit << 20,
                               send_step, collectives)};
    dataplane_listen(daemon->plane, from_peers, collectives);
    overlay_listen(daemon->overlay, from_head, collectives);
    reducer_respond(daemon->reducer, &hosts_question, share_hosts, collectives);
    return collectives;
}
