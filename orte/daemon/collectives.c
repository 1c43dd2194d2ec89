#include "orte/daemon/collectives.h"

#include <inttypes.h>

struct collectives {
    overlay_t *overlay;
    dataplane_t *plane;
    const job_table_t *jobs;
    grpcomm_t *base;
    meter_t *meter; /* or NULL */
    struct {
        uint32_t *daemons; /* NULL unless it is under way */
        fleet_t *fleet;
        callback_fn *done;
        void *context;
    } sharing;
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

static void send_step(void *context, uint32_t peer, const grpcomm_envelope_t *envelope,
                      const blocks_t *blocks)
{
    const collectives_t *collectives = context;
    problem_t problem;
    if (!payload_check_size(blocks_encoded_size(blocks), &problem)) {
        overlay_report_problem(collectives->overlay, envelope->group.scope, &problem);
        return;
    }
    dataplane_send(collectives->plane, peer,
                   &(message_t){MSG_STEP, .step = {*envelope, blocks_encode(blocks)}});
    count(collectives->meter, true, envelope, blocks_encoded_size(blocks));
    local_job_t *job = job_table_find(collectives->jobs, envelope->group.scope);
    if (job)
        local_job_count_message(job, GRPCOMM_ENVELOPE_BYTES + blocks_encoded_size(blocks));
}

collectives_t *collectives_create(overlay_t *overlay, dataplane_t *plane, const job_table_t *jobs,
                                  const grpcomm_choice_t *choice)
{
    collectives_t *collectives = NEW(collectives_t);
    *collectives =
        (collectives_t){overlay, plane, jobs,
                        .base = grpcomm_create(choice, overlay_fleet(overlay)->settings.park_limit,
                                               send_step, collectives)};
    return collectives;
}

void collectives_destroy(collectives_t *collectives)
{
    grpcomm_destroy(collectives->base);
    free(collectives->sharing.daemons);
    free(collectives);
}

grpcomm_t *collectives_base(const collectives_t *collectives)
{
    return collectives->base;
}

static bool is_over(const collectives_t *collectives, uint32_t scope)
{
    return scope != FLEET_SCOPE && !job_table_is_yet_to_come(collectives->jobs, scope) &&
           !job_table_find(collectives->jobs, scope);
}

void collectives_take_step(collectives_t *collectives, const message_t *message)
{
    const fleet_t *fleet = overlay_fleet(collectives->overlay);
    const grpcomm_envelope_t *envelope = &message->step.envelope;
    blocks_t *blocks = NULL;
    problem_t problem = {0};
    count(collectives->meter, false, envelope, message->step.blocks.size);
    if (!blocks_decode(message->step.blocks, &blocks))
        problem_set(&problem, STATUS_RUNTIME, "a collective message from %s is damaged",
                    fleet_name(fleet, message->source));
    else if (!is_over(collectives, envelope->group.scope) &&
             !grpcomm_deliver(collectives->base, envelope, blocks))
        problem_set(&problem, STATUS_RUNTIME,
                    "more than %" PRIu64
                    " MB of collective messages have come early; raise grpcomm_park_limit",
                    fleet->settings.park_limit >> 20);
    if (problem.status)
        overlay_report_problem(collectives->overlay, envelope->group.scope, &problem);
    blocks_unref(blocks);
}

static void on_hosts_shared(void *context, const blocks_t *result, const char *failure)
{
    collectives_t *collectives = context;
    free(collectives->sharing.daemons);
    collectives->sharing.daemons = NULL;
    bool is_head = overlay_self(collectives->overlay) == DAEMON_HEAD;
    if (!failure &&
        (is_head || fleet_decode_hosts(collectives->sharing.fleet, blocks_payloads(result)))) {
        collectives->sharing.done(collectives->sharing.context);
        return;
    }
    problem_t problem;
    problem_set(&problem, STATUS_RUNTIME, "the list of hosts did not arrive: %s",
                failure ? failure : "it is damaged");
    overlay_report_problem(collectives->overlay, FLEET_SCOPE, &problem);
}

void collectives_share_hosts(collectives_t *collectives, fleet_t *fleet, callback_fn *done,
                             void *context)
{
    uint32_t self = overlay_self(collectives->overlay), *daemons = NEW_ARRAY(uint32_t, fleet->size);
    for (uint32_t daemon = 0; daemon < fleet->size; daemon++)
        daemons[daemon] = daemon;
    collectives->sharing = (__typeof__(collectives->sharing)){daemons, fleet, done, context};
    bytes_t *hosts = self == DAEMON_HEAD ? fleet_encode_hosts(fleet, 0, fleet->size) : NULL;
    grpcomm_start(collectives->base, &(grpcomm_request_t){{.scope = FLEET_SCOPE},
                                                          GRPCOMM_XCAST,
                                                          daemons,
                                                          fleet->size,
                                                          self,
                                                          DAEMON_HEAD,
                                                          span_of(hosts),
                                                          on_hosts_shared,
                                                          .context = collectives});
    bytes_unref(hosts);
}

bool collectives_are_sharing_hosts(const collectives_t *collectives)
{
    return collectives->sharing.daemons != NULL;
}

void collectives_meter(collectives_t *collectives, meter_t *meter)
{
    collectives->meter = meter;
}

bool collectives_serve_fleet(const collectives_t *collectives)
{
    return collectives_are_sharing_hosts(collectives) || collectives->meter;
}
