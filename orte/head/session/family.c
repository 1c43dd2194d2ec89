#include "orte/head/session/family.h"

#include "opal/util/text.h"
#include "orte/head/fleet/notifications.h"
#include "orte/head/fleet/numbering.h"
#include "orte/head/session/host_warnings.h"
#include "orte/head/session/spawn.h"
#include "orte/head/session/watchdog.h"
#include "orte/hooks/hooks.h"
#include "orte/odls/environment.h"
#include "orte/rmaps/rmaps.h"

struct family {
    const head_parts_t *head;
    owner_t owner;
    const family_handlers_t *handlers;
    void *context;
    watch_t *changed;
    dispatcher_t reports;
    streams_t *streams;
    spawns_t *spawns;
    host_warnings_t *warnings;
    features_t features;
    watchdog_t *watchdog; /* a new one for each attempt */
    timing_t timing;
    bool has_warned_of_binding;
    ending_t ending;      /* the last that gave the ranks time */
    bool awaits_handlers; /* some host is giving its ranks longer than that */
    request_t request;    /* of the first job, with its counts fixed, if that may start again */
};

static void fail(void *context, const failure_t *failure)
{
    const family_t *family = context;
    family->handlers->failed(family->context, failure, jobs_find(family->head->jobs, failure->job));
}

const owner_t *family_owner(const family_t *family)
{
    return &family->owner;
}

streams_t *family_streams(const family_t *family)
{
    return family->streams;
}

/* From an order to a job */

/* Takes the order's programs, and the map. */
static job_t *describe(const family_t *family, order_t *order, placement_t *placement)
{
    request_t *request = &order->request;
    const submission_t *submission = family->owner.submission;
    uint32_t universe_size =
        submission->universe_size ? submission->universe_size : placement->all_slots;
    job_t *job = NEW(job_t);
    *job = (job_t){.parent = order->spawner.proc,
                   .universe_size = MAX(universe_size, placement->map.size),
                   .programs = NEW_ARRAY(program_t, request->segment_count),
                   .program_count = request->segment_count,
                   .preput = request->preput,
                   .options = job_options_copy(&submission->options),
                   .map = placement->map,
                   .roster = roster_create(&placement->map, family->head->fleet->size),
                   .launch_host_env = env_select(&submission->env, launch_host_variables)};
    /* What came with the daemons is not sent again, so whatever a host has made of it stands. */
    strv_extend(&job->forwarded, submission->forwarded.items);
    env_subtract(&job->forwarded, launcher_carried_env(family->head->launcher));
    for (size_t i = 0; i < request->segment_count; i++) {
        job->programs[i] = request->segments[i].program;
        request->segments[i].program = (program_t){0};
    }
    request->preput = (strv_t){0};
    placement->map = (map_t){0};
    job->options.frees_slots_early =
        job->parent.job || family->head->fleet->standing || job->options.outlives_ranks;
    /* A scheduler's launcher has passed on those that its site allows. */
    job->options.params.odls_propagate_limits &=
        !family->head->fleet->daemons.inherit_limits || family->head->fleet->standing;
    if (job->parent.job)
        job->options.stdin_rank = RANK_NONE;

    return job;
}

static running_job_t *add_job(family_t *family, order_t *order, placement_t *placement)
{
    const request_t *request = &order->request;
    running_job_t job = {describe(family, order, placement),
                         &family->owner,
                         ++family->owner.jobs_launched,
                         order->spawner,
                         .owns_cpus = family->head->fleet->standing || request->pin_count > 0,
                         .wraps = request->wraps};
    job.description->numbering = number_job(family->head->jobs, &family->owner, job.description);
    for (size_t i = 0; i < request->segment_count; i++) {
        job.owns_cpus |= request->segments[i].bind_to || request->segments[i].width;
        job.may_oversubscribe |= rmaps_may_oversubscribe(request, &request->segments[i]);
    }
    return jobs_add(family->head->jobs, &job);
}

static void launch(family_t *family, order_t *order, placement_t *placement)
{
    const head_parts_t *head = family->head;
    const running_job_t *job = add_job(family, order, placement);
    job_t *description = job->description;
    if (job->number == 1)
        family->timing.launched = loop_now(head->loop);
    if (head->fleet->verbose)
        connection_tell(family->owner.connection, "starting %u rank%s on %zu host%s",
                        description->map.size, plural(description->map.size),
                        description->roster.host_count, plural(description->roster.host_count));
    RUN_HOOK(family->features, session_hooks_t, launch, job);
    streams_connect(family->streams, job);
    if (job_is_busy_on(job, DAEMON_HEAD))
        platform_lend_environment(head->platform, description->id, &family->owner.submission->env);
    job_tell(job, DAEMON_ALL, (message_t){MSG_LAUNCH, .launch.job = description});
    family->handlers->launched(family->context);
}

static void show_map(const family_t *family, const request_t *request, const map_t *map,
                     char *const *names)
{
    draft_t draft;
    if (family->owner.submission->show_map == SHOW_JSON)
        map_print_json(draft_open(&draft), map, names);
    else
        map_print_table(draft_open(&draft), map, names, request);
    streams_print(family->streams, draft_close(&draft));
    free(draft.text);
}

/* One warning is enough, as a program may spawn thousands of jobs. */
static void tell_of_map(family_t *family, const request_t *request, const map_t *map)
{
    const fleet_t *fleet = family->head->fleet;
    char **names = NEW_ARRAY(char *, fleet->size);
    for (uint32_t daemon = 0; daemon < fleet->size; daemon++)
        names[daemon] = fleet->hosts[daemon].name;
    char *warning =
        family->has_warned_of_binding ? NULL : map_describe_unbound(map, names, request);
    if (warning)
        connection_tell(family->owner.connection, "%s", warning);
    family->has_warned_of_binding |= warning != NULL;
    if (family->owner.submission->show_map != SHOW_NOTHING)
        show_map(family, request, map, names);
    free(warning);
    free(names);
}

static void on_refused(void *context, order_t *order, const problem_t *problem)
{
    family_t *family = context;
    failure_t failure = failure_of_problem(FAILURE_REQUEST, problem);
    if (order_is_spawn(order))
        spawn_refuse(family->head->overlay, &family->owner, &order->spawner, problem->text);
    else
        fail(family, &failure);
    watch_trigger(family->changed);
}

static void on_placed(void *context, order_t *order, placement_t *placement)
{
    family_t *family = context;
    const submission_t *submission = family->owner.submission;
    uint32_t reader = submission->options.stdin_rank, size = placement->map.size;
    if (!order_is_spawn(order) && reader < RANK_NONE && reader >= size) {
        problem_t problem;
        problem_set(&problem, STATUS_REFUSED, "--stdin names rank %u, but the ranks are 0-%u",
                    reader, size - 1);
        on_refused(family, order, &problem);
        return;
    }
    if (submission->restarts > 0 && family->request.segment_count == 0) {
        family->request = request_copy(&order->request);
        request_fix_counts(&family->request, &placement->map);
    }
    tell_of_map(family, &order->request, &placement->map);
    if (!submission->dry_run)
        launch(family, order, placement);
    watch_trigger(family->changed);
}

static bool is_prepared(void *context, const map_t *map, watch_t *wake)
{
    const family_t *family = context;
    for (size_t i = 0; i < family->features.count; i++) {
        const session_hooks_t *hooks = family->features.items[i].type;
        if (hooks->prepare && !hooks->prepare(family->features.items[i].data, map, wake))
            return false;
    }
    return true;
}

static void enqueue(void *context, request_t *request, spawner_t spawner)
{
    family_t *family = context;
    static const order_handlers_t handlers = {is_prepared, on_placed, on_refused};
    strv_t overrides = family->head->fleet->standing ? rmaps_gpu_overrides(request) : (strv_t){0};
    for (size_t i = 0; i < overrides.count; i++)
        connection_tell(family->owner.connection,
                        "-x %s has no effect on ranks that ask standing daemons for GPUs; they are "
                        "given those that are free",
                        overrides.items[i]);
    strv_clear(&overrides);
    queue_add(family->head->queue, &(order_t){&family->owner, *request, spawner}, &handlers,
              family);
    *request = (request_t){0};
}

void family_restart(family_t *family)
{
    owner_t *owner = &family->owner;
    owner->restart_count++;
    owner->jobs_launched = owner->ranks_launched = 0;
    owner->is_ending = family->awaits_handlers = false;
    names_forget_session(family->head->names, owner->session);
    streams_restart(family->streams);
    RUN_HOOK(family->features, session_hooks_t, restart);
    watchdog_destroy(family->watchdog);
    family->watchdog = watchdog_create(family->head, owner);
    double now = loop_now(family->head->loop);
    family->timing = (timing_t){.began = now, .submitted = now};
    request_t request = request_copy(&family->request);
    enqueue(family, &request, (spawner_t){0});
}

/* What the daemons report */

void family_refuse_spawn(family_t *family, running_job_t *job, const failure_t *failure)
{
    spawn_refuse(family->head->overlay, &family->owner, &job->spawner,
                 failure_describe(failure, family->head->fleet, job->number).text);
    job_refuse(job);
}

void family_watch_after(family_t *family, const running_job_t *job, const failure_t *exit)
{
    watchdog_note_doubt(family->watchdog, job, exit);
}

static void retire(family_t *family, running_job_t *job)
{
    const head_parts_t *head = family->head;
    host_warnings_flush(family->warnings);
    idset_t killed = job_take_killed(job);
    if (killed.count > 0)
        connection_tell(
            family->owner.connection,
            "%s had %s %g s after %s, and got SIGKILL; odls_base_sigkill_timeout sets that time",
            job_describe_ranks(job, killed).text,
            family->awaits_handlers ? "ignored SIGTERM, or not ended" : "not ended",
            family_grace(family), family->awaits_handlers ? "it" : "SIGTERM");
    /* mpirun's only job goes with its daemons. */
    if (head->fleet->standing || family->owner.jobs_launched > 1 ||
        family->owner.submission->restarts > 0 || queue_next(head->queue, NULL, NULL))
        job_tell(job, DAEMON_ALL, (message_t){.type = MSG_FORGET});
    RUN_HOOK(family->features, session_hooks_t, job_done, job);
    watchdog_note_end(family->watchdog, job);
    jobs_remove(head->jobs, job);
    watch_trigger(family->changed);
}

void family_write_off_host(family_t *family, running_job_t *job, uint32_t daemon)
{
    if (!job_is_busy_on(job, daemon))
        return;
    RUN_HOOK(family->features, session_hooks_t, host_done, job, daemon);
    queue_note_free_slots(family->head->queue);
    if (job_note_host_done(job, daemon) > 0)
        watchdog_note_progress(family->watchdog, job, daemon, PROGRESS_LEFT);
    else
        retire(family, job);
}

bool family_lose_host(family_t *family, const failure_t *why)
{
    bool had_ranks = false;
    for (running_job_t *job = jobs_next(family->head->jobs, &family->owner, NULL), *next; job;
         job = next) {
        next = jobs_next(family->head->jobs, &family->owner, job);
        streams_lose_host(family->streams, job, why->host);
        if (!job_is_busy_on(job, why->host)) {
            job_excuse_host(job, why->host);
            continue;
        }
        had_ranks = true;
        family->handlers->failed(family->context, why, job);
        family_write_off_host(family, job, why->host);
    }
    return had_ranks;
}

static void note_lack_of_ulfm(const family_t *family, running_job_t *job)
{
    if (job_can_outlive_ranks(job))
        connection_tell(family->owner.connection,
                        "--with-ft has no effect on this program: only Open MPI 5 can recover, so "
                        "a death ends the job");
    job_note_lack_of_ulfm(job);
}

static void await_handlers(family_t *family)
{
    if (family->awaits_handlers)
        return;
    family->awaits_handlers = true;
    connection_tell(family->owner.connection,
                    "waiting up to %g s for the ranks that are handling SIGTERM; "
                    "SIGINT or SIGQUIT kills them now",
                    family_grace(family));
}

static running_job_t *job_of(const family_t *family, const message_t *report)
{
    return jobs_find(family->head->jobs, report->job);
}

static void on_progress(void *context, message_t *report)
{
    family_t *family = context;
    running_job_t *job = job_of(family, report);
    if (report->progress == PROGRESS_HANDLES_TERM)
        await_handlers(family);
    if (report->progress == PROGRESS_STARTED)
        job_note_host_started(job);
    if (report->progress == PROGRESS_JOINED_BY_PMI1 || report->progress == PROGRESS_LACKS_ULFM)
        note_lack_of_ulfm(family, job);
    watchdog_note_progress(family->watchdog, job, report->source, report->progress);
}

static void on_rank_ended(void *context, message_t *report)
{
    const family_t *family = context;
    job_note_rank_ended(job_of(family, report), report->rank);
    queue_note_free_slots(family->head->queue);
}

static void on_output_ended(void *family, message_t *report)
{
    job_note_output_ended(job_of(family, report), report->rank);
}

static void on_killed(void *family, message_t *report)
{
    for (size_t i = 0; i < report->ranks.count; i++)
        job_note_killed(job_of(family, report), report->ranks.items[i]);
}

static void on_failure(void *context, message_t *report)
{
    const family_t *family = context;
    if (report->failure.kind == FAILURE_DAEMON_STOPPED) {
        inventory_note_leaving(family->head->inventory, report->source);
        queue_note_lost_hosts(family->head->queue);
    }
    family->handlers->failed(family->context, &report->failure, job_of(family, report));
}

static void on_done(void *context, message_t *report)
{
    family_t *family = context;
    running_job_t *job = job_of(family, report);
    if (job->number == 1)
        timing_add(&family->timing, report->source, &report->times);
    family_write_off_host(family, job, report->source);
}

static void on_timed_out(void *family, message_t *report)
{
    job_tell(job_of(family, report), DAEMON_ALL,
             (message_t){MSG_CANCEL, .collective = report->collective});
}

static const handler_t reports[] = {
    {MSG_PROGRESS, on_progress},         {MSG_RANK_ENDED, on_rank_ended},
    {MSG_OUTPUT_ENDED, on_output_ended}, {MSG_KILLED, on_killed},
    {MSG_FAILURE, on_failure},           {MSG_DONE, on_done},
    {MSG_TIMED_OUT, on_timed_out},       {0}};

/* The end */

void family_close(family_t *family)
{
    family->owner.is_ending = true;
    file_calls_abandon(family->owner.file_calls);
    queue_cancel(family->head->queue, &family->owner);
    watch_trigger(family->changed);
}

void family_signal(family_t *family, int number)
{
    FOR_EACH_RUNNING (job, family->head->jobs, &family->owner)
        job_tell(job, DAEMON_ALL, (message_t){MSG_SIGNAL, .signal = number});
}

void family_end(family_t *family, ending_t ending)
{
    if (ending.manner != END_WITH_KILL)
        family->ending = ending;
    FOR_EACH_RUNNING (job, family->head->jobs, &family->owner)
        job_tell(job, DAEMON_ALL, (message_t){MSG_END, .ending = ending});
}

double family_grace(const family_t *family)
{
    const job_options_t *options = &family->owner.submission->options;
    return MAX(ending_grace(family->ending, options),
               family->awaits_handlers ? handler_grace(options) : 0);
}

bool family_has_work(const family_t *family)
{
    return jobs_next(family->head->jobs, &family->owner, NULL) ||
           queue_next(family->head->queue, &family->owner, NULL);
}

bool family_clean_up(family_t *family)
{
    bool is_clean = true;
    for (size_t i = 0; i < family->features.count; i++) {
        const session_hooks_t *hooks = family->features.items[i].type;
        is_clean &=
            !hooks->clean_up || hooks->clean_up(family->features.items[i].data, family->changed);
    }
    return is_clean;
}

void family_conclude(const family_t *family, const verdict_t *verdict)
{
    const head_parts_t *head = family->head;
    outcome_t outcome = {verdict_status(verdict), verdict_failure(verdict),
                         verdict_job_number(verdict),
                         timing_phases(&family->timing, inventory_all_up(head->inventory),
                                       loop_now(head->loop), head->fleet)};
    if (family->owner.submission->timing)
        timing_report(&family->timing, &outcome.phases, family->owner.connection);
    RUN_HOOK(family->features, session_hooks_t, conclude, &outcome);
}

family_t *family_create(const head_parts_t *head, connection_t *connection,
                        submission_t *submission, watch_t *changed,
                        const family_handlers_t *handlers, void *context)
{
    family_t *family = NEW(family_t);
    file_calls_t *calls =
        file_calls_create(head->loop, fleet_name(head->fleet, DAEMON_HEAD), connection,
                          submission->options.params.errmgr_warn_after);
    *family = (family_t){head,
                         {connection_id(connection), submission, connection, &family->reports,
                          calls, fail, .context = family},
                         handlers,
                         context,
                         changed,
                         .timing = {submission->began, .submitted = loop_now(head->loop)}};
    const owner_t *owner = &family->owner;
    dispatcher_add(&family->reports, reports, family);
    family->streams = streams_create(head, owner, changed);
    family->spawns = spawns_create(head, owner, &submission->request, enqueue, family);
    family->warnings = host_warnings_create(head, connection);
    host_warnings_listen(family->warnings, &family->reports);
    family->watchdog = watchdog_create(head, owner);
    FOR_EACH_HOOKS (hooks, head_hooks)
        if (hooks->session.create)
            hooks_keep(&family->features, &hooks->session, hooks->session.create(head, owner));
    enqueue(family, &submission->request, (spawner_t){0});
    return family;
}

void family_destroy(family_t *family)
{
    const head_parts_t *head = family->head;
    queue_cancel(head->queue, &family->owner);
    file_calls_destroy(family->owner.file_calls);
    RUN_HOOK(family->features, session_hooks_t, destroy);
    free(family->features.items);
    watchdog_destroy(family->watchdog);
    streams_destroy(family->streams);
    for (running_job_t *job; (job = jobs_next(head->jobs, &family->owner, NULL));)
        jobs_remove(head->jobs, job);
    names_forget_session(head->names, family->owner.session);
    host_warnings_destroy(family->warnings);
    spawns_destroy(family->spawns);
    dispatcher_clear(&family->reports);
    request_clear(&family->request);
    free(family);
}
