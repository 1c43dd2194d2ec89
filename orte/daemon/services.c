/* take_request gives each request of a rank to fences.c, answers it at once, or enters it in
 * `requests` before sending it to a peer or the head. An entry ends with its reply, or is failed
 * when its job is dropped or its peer is lost or unreachable, so each request is answered once. The
 * data plane's fault handler must not send, so on_fault leaves the failing of an unreachable peer's
 * collectives and requests to give_up_unreachable, which runs from the loop. */
#include "orte/daemon/services.h"

#include "orte/daemon/fetches.h"

/* Stands for the peer in requests to the head, so that no fault of the data plane fails them. */
#define BY_THE_TREE DAEMON_UNKNOWN

struct services {
    daemon_parts_t *daemon;
    grpcomm_choice_t choice;
    pmi_host_t pmi_host;
    fetches_t *fetches;
    requests_t *requests;
    idset_t unreachable; /* peers whose collectives and requests are still to be failed */
    watch_t *unreachable_watch;
    uint32_t warned_job;  /* the last job that was sent the data plane's warnings */
    size_t warning_count; /* how many warnings that job was sent */
};

static bool uses_data_plane(const local_job_t *job)
{
    return local_job_description(job)->roster.host_count > 1 && !local_job_is_done(job);
}

static void pass_on_warnings(services_t *services, const local_job_t *job)
{
    uint32_t id = local_job_description(job)->id;
    strv_t lines = dataplane_warnings(services->daemon->plane);
    bool is_news = id != services->warned_job || lines.count != services->warning_count;
    for (size_t i = 0; is_news && i < lines.count; i++)
        overlay_tell_head(
            services->daemon->overlay,
            &(message_t){.type = MSG_ROUTE_WARNING, .job = id, .text = lines.items[i]});
    services->warned_job = id;
    services->warning_count = lines.count;
    strv_clear(&lines);
}

/* What the PMI servers call */

static hosted_job_t find_job(void *context, uint32_t id)
{
    const local_job_t *job = job_table_find(((services_t *) context)->daemon->jobs, id);
    return job ? (hosted_job_t){.job = local_job_description(job),
                                .facts = local_job_facts(job),
                                .is_served = true}
               : (hosted_job_t){0};
}

static uint32_t next_job(void *context, uint32_t previous)
{
    const job_table_t *jobs = ((services_t *) context)->daemon->jobs;
    const local_job_t *job = job_table_next(jobs, job_table_find(jobs, previous));
    return job ? local_job_description(job)->id : 0;
}

static void notify(void *context, uint32_t id, const rank_event_t *event)
{
    services_t *services = context;
    local_job_t *job = job_table_find(services->daemon->jobs, id);
    if (!job)
        return;
    if (event->kind == EVENT_SERVER_FAILED) {
        problem_t problem;
        problem_set(&problem, event->code, "%s", event->text);
        overlay_report_problem(services->daemon->overlay, id, &problem);
    } else if (event->kind != EVENT_APPROACHING) {
        local_job_take_event(job, event);
    } else if (uses_data_plane(job)) {
        /* Opens the transport while the ranks are busy with the rest of their start. */
        dataplane_warm_up(services->daemon->plane);
        pass_on_warnings(services, job);
    }
}

static void fetch(services_t *services, proc_t owner, replier_t replier)
{
    const job_t *job = find_job(services, owner.job).job;
    uint32_t self = services->daemon->self,
             peer = job && owner.rank < job->map.size ? job->map.host[owner.rank] : self;
    if (peer == self)
        reply_with_status(replier, REPLY_NOT_FOUND);
    else if (dataplane_is_gone(services->daemon->plane, peer))
        reply_with_status(replier, REPLY_FAILED);
    else
        dataplane_send(
            services->daemon->plane, peer,
            &(message_t){.type = MSG_FETCH,
                         .job = owner.job,
                         .request = requests_add(services->requests, peer, owner.job, replier),
                         .rank = owner.rank});
}

void services_ask_head(services_t *services, const message_t *request, replier_t replier)
{
    message_t numbered = *request;
    numbered.request = requests_add(services->requests, BY_THE_TREE, request->job, replier);
    overlay_tell_head(services->daemon->overlay, &numbered);
}

static void take_request(void *context, const message_t *request, replier_t replier)
{
    services_t *services = context;
    problem_t problem;
    if (request->type == MSG_FENCE) {
        fences_start(services->daemon->fences, &request->fence, replier);
    } else if (request->type == MSG_FETCH) {
        fetch(services, (proc_t){request->job, request->rank}, replier);
    } else if (!job_table_find(services->daemon->jobs, request->job)) {
        reply_with_status(replier, REPLY_FAILED);
    } else if (message_check_size(request, &problem)) {
        services_ask_head(services, request, replier);
    } else {
        overlay_report_problem(services->daemon->overlay, request->job, &problem);
        reply_with_status(replier, REPLY_FAILED);
    }
}

static void on_settled(void *context)
{
    watch_trigger(((services_t *) context)->daemon->settled);
}

static void on_starting_threads(void *context)
{
    platform_prepare_for_threads(((services_t *) context)->daemon->platform);
}

/* What the data plane calls */

static void give_up_unreachable(void *context)
{
    services_t *services = context;
    idset_t peers = idset_take(&services->unreachable);
    for (size_t i = 0; i < peers.count; i++) {
        grpcomm_daemon_unreachable(collectives_base(services->daemon->collectives), peers.items[i]);
        requests_fail_peer(services->requests, peers.items[i]);
    }
    idset_clear(&peers);
}

static void on_fault(void *context, uint32_t peer, const problem_t *problem)
{
    services_t *services = context;
    if (collectives_serve_fleet(services->daemon->collectives))
        overlay_report_problem(services->daemon->overlay, 0, problem);
    for (const local_job_t *job = NULL; (job = job_table_next(services->daemon->jobs, job));) {
        const job_t *description = local_job_description(job);
        if (roster_count(&description->roster, peer) > 0 && !local_job_is_done(job))
            overlay_report_problem(services->daemon->overlay, description->id, problem);
    }
    idset_add(&services->unreachable, peer);
    watch_trigger(services->unreachable_watch);
}

static void on_warning(void *context)
{
    services_t *services = context;
    services->warned_job = 0;
    for (local_job_t *job = NULL; (job = job_table_next(services->daemon->jobs, job));)
        if (uses_data_plane(job))
            pass_on_warnings(services, job);
}

static transport_choice_t choose_transport(void *context, problem_t *problem)
{
    return platform_choose_transport(((services_t *) context)->daemon->platform, problem);
}

/* What the table of jobs calls */

static bool is_in_use(void *context, uint32_t job)
{
    return fences_involve(((services_t *) context)->daemon->fences, job);
}

static void on_dropping(void *context, uint32_t job)
{
    const services_t *services = context;
    fences_forget_job(services->daemon->fences, job);
    requests_fail_job(services->requests, job);
}

/* Messages */

/* Any job of the same mpirun may be connected to the dead ranks. */
static void tell_of_deaths(services_t *services, const job_t *job, const uint32_t *ranks,
                           size_t count)
{
    notification_t event = {.is_death = true};
    for (const local_job_t *other = NULL;
         (other = job_table_next(services->daemon->jobs, other));) {
        const job_t *description = local_job_description(other);
        if (description->numbering.session == job->numbering.session && !local_job_is_done(other))
            *APPEND(event.targets, event.target_count) = (proc_t){description->id, RANK_ALL};
    }
    for (size_t i = 0; i < count && event.target_count > 0; i++) {
        event.source = (proc_t){job->id, ranks[i]};
        pmi_deliver(services->daemon->pmi, &event);
    }
    free(event.targets);
}

static void on_deaths(void *context, message_t *deaths)
{
    services_t *services = context;
    const job_t *job = find_job(services, deaths->job).job;
    if (!job)
        return;
    job_table_note_deaths(services->daemon->jobs, job->id, deaths->ranks.items,
                          deaths->ranks.count);
    tell_of_deaths(services, job, deaths->ranks.items, deaths->ranks.count);
    fences_note_deaths(services->daemon->fences, job->id);
    /* All of this host's ranks count as dead when this daemon is stopping. */
    if (!job_table_has_live_rank(services->daemon->jobs, job, services->daemon->self))
        local_job_end(job_table_find(services->daemon->jobs, job->id),
                      (ending_t){.manner = END_WITH_TERM});
}

static void on_reply(void *context, message_t *reply)
{
    requests_settle(((services_t *) context)->requests, reply);
}

static void on_event(void *context, message_t *message)
{
    pmi_deliver(((services_t *) context)->daemon->pmi, &message->notification);
}

static void on_lost(void *context, message_t *message)
{
    requests_fail_peer(((services_t *) context)->requests, message->lost);
}

services_t *services_create(daemon_parts_t *daemon)
{
    static const job_table_handlers_t table_handlers = {is_in_use, on_dropping};
    static const dataplane_handlers_t plane_handlers = {
        .fault = on_fault, .warn = on_warning, .choose = choose_transport};
    static const handler_t from_head[] = {{MSG_REPLY, on_reply},
                                          {MSG_EVENT, on_event},
                                          {MSG_DEATHS, on_deaths},
                                          {MSG_LOST, on_lost},
                                          {0}};
    static const handler_t from_peers[] = {{MSG_REPLY, on_reply}, {0}};
    overlay_t *overlay = daemon->overlay;
    services_t *services = NEW(services_t);
    *services =
        (services_t){.daemon = daemon,
                     .pmi_host = {.context = services,
                                  .loop = daemon->loop,
                                  .fleet = daemon->fleet,
                                  .self = daemon->self,
                                  .find_job = find_job,
                                  .next_job = next_job,
                                  .notify = notify,
                                  .request = take_request,
                                  .settled = on_settled,
                                  .starting_threads = on_starting_threads},
                     .requests = requests_create(),
                     .unreachable_watch = watch_timer(daemon->loop, give_up_unreachable, services)};
    daemon->plane = dataplane_create(overlay, &plane_handlers, services);
    daemon->pmi = platform_serve_pmi(daemon->platform, &services->pmi_host);
    daemon->jobs = job_table_create(&(local_job_needs_t){.platform = daemon->platform,
                                                         .overlay = overlay,
                                                         .pmi = daemon->pmi,
                                                         .signals = daemon->signals,
                                                         .done = daemon->settled},
                                    &table_handlers, services);
    daemon->collectives = collectives_create(daemon, &services->choice);
    daemon->fences = fences_create(overlay, collectives_base(daemon->collectives), daemon->jobs,
                                   daemon->settled);
    daemon->bulk = bulk_create(daemon);
    services->fetches = fetches_create(daemon);
    overlay_listen(overlay, from_head, services);
    dataplane_listen(daemon->plane, from_peers, services);
    return services;
}

bool services_open(services_t *services, problem_t *problem)
{
    return platform_load_algorithm(services->daemon->platform, services->daemon->fleet->grpcomm,
                                   &services->choice, problem);
}

void services_destroy(services_t *services)
{
    bulk_destroy(services->daemon->bulk);
    job_table_destroy(services->daemon->jobs);
    requests_destroy(services->requests);
    fetches_destroy(services->fetches);
    fences_destroy(services->daemon->fences);
    collectives_destroy(services->daemon->collectives);
    dataplane_destroy(services->daemon->plane);
    watch_destroy(services->unreachable_watch);
    grpcomm_choice_clear(&services->choice);
    idset_clear(&services->unreachable);
    free(services);
}
