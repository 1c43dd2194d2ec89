#include "orte/daemon/services.h"

#include "orte/daemon/fetches.h"

/* The peer of requests to the head, which no fault of the data plane fails. */
#define BY_THE_TREE DAEMON_UNKNOWN

struct services {
    platform_t *platform;
    overlay_t *overlay;
    watch_t *settled;
    grpcomm_choice_t choice;
    pmi_host_t pmi_host;
    pmi_t *pmi;
    job_table_t *jobs;
    dataplane_t *plane;
    collectives_t *collectives;
    fences_t *fences;
    fetches_t *fetches;
    requests_t *requests;
    uint32_t *unreachable; /* peers whose collectives and requests are still to be failed */
    size_t unreachable_count;
    watch_t *unreachable_watch;
};

static bool uses_data_plane(const local_job_t *job)
{
    return local_job_description(job)->roster.host_count > 1 && !local_job_is_done(job);
}

static void pass_on_complaints(const services_t *services, local_job_t *job)
{
    strv_t lines = dataplane_complaints(services->plane);
    for (size_t i = 0; i < lines.count; i++)
        local_job_warn(job, lines.items[i]);
    strv_clear(&lines);
}

/* What the PMI servers call */

static hosted_job_t find_job(void *context, uint32_t id)
{
    const local_job_t *job = job_table_find(((services_t *) context)->jobs, id);
    return job ? (hosted_job_t){local_job_description(job), local_job_facts(job), true}
               : (hosted_job_t){0};
}

static uint32_t next_job(void *context, uint32_t previous)
{
    const job_table_t *jobs = ((services_t *) context)->jobs;
    const local_job_t *job = job_table_next(jobs, job_table_find(jobs, previous));
    return job ? local_job_description(job)->id : 0;
}

static void notify(void *context, uint32_t id, const rank_event_t *event)
{
    services_t *services = context;
    local_job_t *job = job_table_find(services->jobs, id);
    if (!job)
        return;
    if (event->kind == EVENT_SERVER_FAILED) {
        problem_t problem;
        problem_set(&problem, event->code, "%s", event->text);
        overlay_report_problem(services->overlay, id, &problem);
    } else if (event->kind != EVENT_APPROACHING) {
        local_job_take_event(job, event);
    } else if (uses_data_plane(job)) {
        /* The ranks are busy with the rest of their start. */
        dataplane_warm_up(services->plane);
        pass_on_complaints(services, job);
    }
}

static void fetch(services_t *services, proc_t owner, replier_t replier)
{
    const job_t *job = find_job(services, owner.job).job;
    uint32_t self = overlay_self(services->overlay),
             peer = job && owner.rank < job->map.size ? job->map.host[owner.rank] : self;
    if (peer == self)
        reply_with_status(replier, REPLY_NOT_FOUND);
    else if (dataplane_is_gone(services->plane, peer))
        reply_with_status(replier, REPLY_FAILED);
    else
        dataplane_send(services->plane, peer,
                       &(message_t){MSG_FETCH, owner.job,
                                    requests_add(services->requests, peer, owner.job, replier),
                                    .rank = owner.rank});
}

void services_ask_head(services_t *services, const message_t *request, replier_t replier)
{
    message_t numbered = *request;
    numbered.request = requests_add(services->requests, BY_THE_TREE, request->job, replier);
    overlay_tell_head(services->overlay, &numbered);
}

static void take_request(void *context, const message_t *request, replier_t replier)
{
    services_t *services = context;
    problem_t problem;
    if (request->type == MSG_FENCE) {
        fences_start(services->fences, &request->fence, replier);
    } else if (request->type == MSG_FETCH) {
        fetch(services, (proc_t){request->job, request->rank}, replier);
    } else if (!job_table_find(services->jobs, request->job)) {
        reply_with_status(replier, REPLY_FAILED);
    } else if (message_check_size(request, &problem)) {
        services_ask_head(services, request, replier);
    } else {
        overlay_report_problem(services->overlay, request->job, &problem);
        reply_with_status(replier, REPLY_FAILED);
    }
}

static void on_settled(void *context)
{
    watch_trigger(((services_t *) context)->settled);
}

static void on_starting_threads(void *context)
{
    platform_prepare_for_threads(((services_t *) context)->platform);
}

/* What the data plane calls */

static void on_peer_message(void *context, message_t *message)
{
    const services_t *services = context;
    if (message->type == MSG_STEP)
        collectives_take_step(services->collectives, message);
    else if (message->type == MSG_FETCH)
        fetches_take(services->fetches, message);
    else if (message->type == MSG_REPLY)
        requests_settle(services->requests, message);
}

static void fail_traffic_with(const services_t *services, uint32_t peer)
{
    grpcomm_daemon_unreachable(collectives_base(services->collectives), peer);
    requests_fail_peer(services->requests, peer);
}

static void give_up_peer(const services_t *services, uint32_t peer)
{
    dataplane_forget(services->plane, peer);
    grpcomm_daemon_lost(collectives_base(services->collectives), peer);
    requests_fail_peer(services->requests, peer);
}

static void give_up_unreachable(void *context)
{
    services_t *services = context;
    while (services->unreachable_count > 0)
        fail_traffic_with(services, services->unreachable[--services->unreachable_count]);
}

static void on_fault(void *context, uint32_t peer, const problem_t *problem)
{
    services_t *services = context;
    if (collectives_serve_fleet(services->collectives))
        overlay_report_problem(services->overlay, 0, problem);
    for (const local_job_t *job = NULL; (job = job_table_next(services->jobs, job));) {
        const job_t *description = local_job_description(job);
        if (roster_count(&description->roster, peer) > 0 && !local_job_is_done(job))
            overlay_report_problem(services->overlay, description->id, problem);
    }
    *APPEND(services->unreachable, services->unreachable_count) = peer;
    watch_trigger(services->unreachable_watch);
}

static void on_complaint(void *context)
{
    const services_t *services = context;
    for (local_job_t *job = NULL; (job = job_table_next(services->jobs, job));)
        if (uses_data_plane(job))
            pass_on_complaints(services, job);
}

static transport_choice_t choose_transport(void *context, problem_t *problem)
{
    return platform_choose_transport(((services_t *) context)->platform, problem);
}

/* What the table of jobs calls */

static bool is_in_use(void *context, uint32_t job)
{
    return fences_involve(((services_t *) context)->fences, job);
}

static void on_dropping(void *context, uint32_t job)
{
    const services_t *services = context;
    fences_forget_job(services->fences, job);
    requests_fail_job(services->requests, job);
}

/* Any job of the same mpirun may be connected to the dead. */
static void tell_of_deaths(services_t *services, const job_t *job, const uint32_t *ranks,
                           size_t count)
{
    notification_t event = {.is_death = true};
    for (const local_job_t *other = NULL; (other = job_table_next(services->jobs, other));) {
        const job_t *description = local_job_description(other);
        if (description->numbering.session == job->numbering.session && !local_job_is_done(other))
            *APPEND(event.targets, event.target_count) = (proc_t){description->id, RANK_ALL};
    }
    for (size_t i = 0; i < count && event.target_count > 0; i++) {
        event.source = (proc_t){job->id, ranks[i]};
        pmi_deliver(services->pmi, &event);
    }
    free(event.targets);
}

static void take_deaths(services_t *services, const message_t *deaths)
{
    const job_t *job = find_job(services, deaths->job).job;
    if (!job)
        return;
    job_table_note_deaths(services->jobs, job->id, deaths->ranks.items, deaths->ranks.count);
    tell_of_deaths(services, job, deaths->ranks.items, deaths->ranks.count);
    fences_note_deaths(services->fences, job->id);
    /* All of this host's count as dead when this daemon is stopping. */
    if (!job_table_has_live_rank(services->jobs, job, overlay_self(services->overlay)))
        local_job_end(job_table_find(services->jobs, job->id), (ending_t){.manner = END_WITH_TERM});
}

void services_handle(services_t *services, message_t *message)
{
    if (message->type == MSG_LAUNCH) {
        if (!job_table_is_yet_to_come(services->jobs, message->launch.job->id))
            return;
        job_table_launch(services->jobs, message->launch.job);
        message->launch.job = NULL;
        fetches_serve_early(services->fetches);
    } else if (message->type == MSG_REPLY) {
        requests_settle(services->requests, message);
    } else if (message->type == MSG_SWITCHES) {
        fences_set_switches(services->fences, message->switches.items);
        message->switches.items = NULL;
    } else if (message->type == MSG_CANCEL) {
        fences_cancel(services->fences, &message->collective.group, message->collective.sequence);
    } else if (message->type == MSG_EVENT) {
        pmi_deliver(services->pmi, &message->notification);
    } else if (message->type == MSG_FILE) {
        platform_take_file(services->platform, &message->file);
    } else if (message->type == MSG_DEATHS) {
        take_deaths(services, message);
    } else if (message->type == MSG_LOST) {
        give_up_peer(services, message->lost);
    } else if (message->type == MSG_REROUTED) {
        dataplane_resend(services->plane);
    } else if (message->type == MSG_LINK_OFFER || message->type == MSG_RELAY) {
        dataplane_handle(services->plane, message);
    } else if (message_is_from_head(message->type)) {
        job_table_obey(services->jobs, message);
    }
}

services_t *services_create(platform_t *platform, overlay_t *overlay, signals_t *signals,
                            watch_t *settled)
{
    static const job_table_handlers_t table_handlers = {is_in_use, on_dropping};
    static const dataplane_handlers_t plane_handlers = {on_peer_message, on_fault, on_complaint,
                                                        choose_transport};
    loop_t *loop = overlay_loop(overlay);
    services_t *services = NEW(services_t);
    *services = (services_t){platform,
                             overlay,
                             settled,
                             .pmi_host = {services, loop, overlay_fleet(overlay),
                                          overlay_self(overlay), find_job, next_job, notify,
                                          take_request, on_settled, on_starting_threads},
                             .plane = dataplane_create(overlay, &plane_handlers, services),
                             .requests = requests_create(),
                             .unreachable_watch = watch_timer(loop, give_up_unreachable, services)};
    services->pmi = platform_serve_pmi(platform, &services->pmi_host);
    services->jobs =
        job_table_create(&(local_job_needs_t){platform, overlay, services->pmi, signals, settled},
                         &table_handlers, services);
    services->collectives =
        collectives_create(overlay, services->plane, services->jobs, &services->choice);
    services->fences =
        fences_create(overlay, collectives_base(services->collectives), services->jobs, settled);
    services->fetches = fetches_create(services->plane, services->pmi, services->jobs);
    return services;
}

bool services_open(services_t *services, problem_t *problem)
{
    return platform_load_algorithm(services->platform, overlay_fleet(services->overlay)->grpcomm,
                                   &services->choice, problem);
}

void services_destroy(services_t *services)
{
    job_table_destroy(services->jobs);
    requests_destroy(services->requests);
    fetches_destroy(services->fetches);
    fences_destroy(services->fences);
    collectives_destroy(services->collectives);
    dataplane_destroy(services->plane);
    watch_destroy(services->unreachable_watch);
    grpcomm_choice_clear(&services->choice);
    free(services->unreachable);
    free(services);
}

job_table_t *services_jobs(const services_t *services)
{
    return services->jobs;
}

collectives_t *services_collectives(const services_t *services)
{
    return services->collectives;
}

fences_t *services_fences(const services_t *services)
{
    return services->fences;
}

dataplane_t *services_dataplane(const services_t *services)
{
    return services->plane;
}

pmi_t *services_pmi(const services_t *services)
{
    return services->pmi;
}
