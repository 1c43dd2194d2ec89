/* Launches each job that the queue has placed, and handles the daemons' reports on the job. A job
 * stays in the head's table while any of its hosts is busy. MSG_DONE, a lost host and a hurried
 * teardown all go through job_set_write_off_host, which counts a host once and retires the job
 * after the last. The overlay drops reports on a retired job, so a report's handler always finds
 * its job. `changed` is triggered whenever a job is retired, refused or cancelled, so the session
 * notices when no work is left. */
#include "orte/head/session/job_set.h"

#include "opal/util/text.h"
#include "orte/head/fleet/bad_hosts.h"
#include "orte/head/fleet/notifications.h"
#include "orte/head/fleet/numbering.h"
#include "orte/head/session/host_warnings.h"
#include "orte/head/session/restarts.h"
#include "orte/head/session/spawn.h"
#include "orte/head/session/watchdog.h"
#include "orte/hooks/hooks.h"
#include "orte/odls/environment.h"
#include "orte/rmaps/rmaps.h"

struct job_set {
    const head_parts_t *head;
    owner_t owner;
    const job_set_handlers_t *handlers;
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
    ending_t ending;      /* the last ending other than END_WITH_KILL */
    bool awaits_handlers; /* some host gives its ranks extra time to handle SIGTERM */
    restarts_t *restarts; /* NULL without --restarts */
};

static void fail(void *context, const failure_t *failure)
{
    const job_set_t *job_set = context;
    job_set->handlers->failed(job_set->context, failure,
                              jobs_find(job_set->head->jobs, failure->job));
}

const owner_t *job_set_owner(const job_set_t *job_set)
{
    return &job_set->owner;
}

streams_t *job_set_streams(const job_set_t *job_set)
{
    return job_set->streams;
}

/* From a queued job to a running one */

/* Takes the queued job's programs, and the map. */
static job_t *describe(const job_set_t *job_set, queued_job_t *queued, placement_t *placement)
{
    job_spec_t *spec = &queued->spec;
    const submission_t *submission = job_set->owner.submission;
    uint32_t universe_size =
        submission->universe_size ? submission->universe_size : placement->all_slots;
    job_t *job = NEW(job_t);
    *job = (job_t){.parent = queued->spawner.proc,
                   .universe_size = MAX(universe_size, placement->map.size),
                   .programs = NEW_ARRAY(program_t, spec->segment_count),
                   .program_count = spec->segment_count,
                   .preput = spec->preput,
                   .options = job_options_copy(&submission->options),
                   .features = features_for_daemons(&submission->features),
                   .map = placement->map,
                   .roster = roster_create(&placement->map, job_set->head->fleet->size),
                   .launch_host_env = env_select(&submission->env, launch_host_variables)};
    /* Variables that came with the daemons are not resent, so a host's changes to them are kept. */
    strv_extend(&job->forwarded, submission->forwarded.items);
    env_subtract(&job->forwarded, launcher_carried_env(job_set->head->launcher));
    for (size_t i = 0; i < spec->segment_count; i++) {
        job->programs[i] = spec->segments[i].program;
        spec->segments[i].program = (program_t){0};
    }
    spec->preput = (strv_t){0};
    placement->map = (map_t){0};
    job->options.frees_slots_early =
        job->parent.job || job_set->head->fleet->standing || job->options.outlives_ranks;
    /* A scheduler's launcher has already passed on the resource limits that its site allows. */
    job->options.params.odls_propagate_limits &=
        !job_set->head->fleet->daemons.inherit_limits || job_set->head->fleet->standing;
    if (job->parent.job)
        job->options.stdin_rank = RANK_NONE;
    const running_job_t *parent = jobs_find(job_set->head->jobs, job->parent.job);
    job_settle_pmi(job, parent ? parent->description : NULL);
    return job;
}

static running_job_t *add_job(job_set_t *job_set, queued_job_t *queued, placement_t *placement)
{
    const job_spec_t *spec = &queued->spec;
    running_job_t job = {.description = describe(job_set, queued, placement),
                         .owner = &job_set->owner,
                         .number = ++job_set->owner.jobs_launched,
                         .spawner = queued->spawner,
                         .owns_cpus = job_set->head->fleet->standing || spec->pin_count > 0,
                         .wraps = spec->wraps};
    job.description->numbering = number_job(job_set->head->jobs, &job_set->owner, job.description);
    for (size_t i = 0; i < spec->segment_count; i++) {
        job.owns_cpus |= spec->segments[i].bind_to || spec->segments[i].width;
        job.may_oversubscribe |= rmaps_may_oversubscribe(spec, &spec->segments[i]);
    }
    return jobs_add(job_set->head->jobs, &job);
}

static void launch(job_set_t *job_set, queued_job_t *queued, placement_t *placement)
{
    const head_parts_t *head = job_set->head;
    const running_job_t *job = add_job(job_set, queued, placement);
    job_t *description = job->description;
    if (job->number == 1)
        job_set->timing.launched = loop_now(head->loop);
    if (head->fleet->verbose)
        connection_tell(job_set->owner.connection, "starting %u rank%s on %zu host%s",
                        description->map.size, plural(description->map.size),
                        description->roster.host_count, plural(description->roster.host_count));
    RUN_HOOK(job_set->features, session_hooks_t, launch, job);
    streams_connect(job_set->streams, job);
    if (job_is_busy_on(job, DAEMON_HEAD))
        platform_lend_environment(head->platform, description->id, &job_set->owner.submission->env);
    job_tell(job, DAEMON_ALL, (message_t){.type = MSG_LAUNCH, .launch.job = description});
    job_set->handlers->launched(job_set->context);
}

static void show_map(const job_set_t *job_set, const job_spec_t *spec, const map_t *map,
                     char *const *names)
{
    draft_t draft;
    if (job_set->owner.submission->show_map == SHOW_JSON)
        map_print_json(draft_open(&draft), map, names);
    else
        map_print_table(draft_open(&draft), map, names, spec);
    streams_print(job_set->streams, draft_close(&draft));
    free(draft.text);
}

/* One warning is enough, as a program may spawn thousands of jobs. */
static void tell_of_map(job_set_t *job_set, const job_spec_t *spec, const map_t *map)
{
    const fleet_t *fleet = job_set->head->fleet;
    char **names = NEW_ARRAY(char *, fleet->size);
    for (uint32_t daemon = 0; daemon < fleet->size; daemon++)
        names[daemon] = fleet->hosts[daemon].name;
    char *warning = job_set->has_warned_of_binding ? NULL : map_describe_unbound(map, names, spec);
    if (warning)
        connection_tell(job_set->owner.connection, "%s", warning);
    job_set->has_warned_of_binding |= warning != NULL;
    if (job_set->owner.submission->show_map != SHOW_NOTHING)
        show_map(job_set, spec, map, names);
    free(warning);
    free(names);
}

static void submit(job_set_t *job_set, queued_job_t *queued);

/* Whether this is a first attempt, and the launch has left out hosts that the job has named. */
static bool lacks_bad_host(const job_set_t *job_set, const queued_job_t *queued, failure_t *why)
{
    return queued->does_without_lost_hosts && job_set->owner.restart_count == 0 &&
           bad_hosts_find_first(job_set->head, why);
}

static void on_refused(void *context, queued_job_t *queued, const problem_t *problem)
{
    job_set_t *job_set = context;
    failure_t failure = failure_of_problem(FAILURE_REFUSED, problem);
    queued_job_t otherwise;
    if (lacks_bad_host(job_set, queued, &failure))
        bad_hosts_tell(job_set->head, job_set->owner.connection, false);
    if (queued_job_is_spawn(queued))
        spawn_refuse(job_set->head->overlay, &job_set->owner, &queued->spawner, problem->text);
    else if (job_set->owner.restart_count > 0 &&
             restarts_plan_otherwise(job_set->restarts, &otherwise))
        submit(job_set, &otherwise);
    else
        fail(job_set, &failure);
    watch_trigger(job_set->changed);
}

/* A host is no spare if the others can do without it only by being oversubscribed. */
static bool check_bad_hosts(job_set_t *job_set, const queued_job_t *queued,
                            const placement_t *placement)
{
    failure_t failure;
    if (!lacks_bad_host(job_set, queued, &failure))
        return true;
    bool fits = placement->map.size <= placement->all_slots;
    bad_hosts_tell(job_set->head, job_set->owner.connection, fits);
    if (!fits)
        fail(job_set, &failure);
    return fits;
}

static void on_placed(void *context, queued_job_t *queued, placement_t *placement)
{
    job_set_t *job_set = context;
    const submission_t *submission = job_set->owner.submission;
    problem_t problem;
    if (!queued_job_is_spawn(queued) &&
        !streams_check_ranks(job_set->streams, placement->map.size, &problem)) {
        on_refused(job_set, queued, &problem);
        return;
    }
    if (!check_bad_hosts(job_set, queued, placement))
        return;
    if (job_set->restarts && !queued_job_is_spawn(queued))
        restarts_note_placement(job_set->restarts, &queued->spec, &placement->map);
    tell_of_map(job_set, &queued->spec, &placement->map);
    if (!submission->dry_run)
        launch(job_set, queued, placement);
    watch_trigger(job_set->changed);
}

static bool is_prepared(void *context, const map_t *map, watch_t *wake)
{
    const job_set_t *job_set = context;
    for (size_t i = 0; i < job_set->features.count; i++) {
        const session_hooks_t *hooks = job_set->features.items[i].type;
        if (hooks->prepare && !hooks->prepare(job_set->features.items[i].data, map, wake))
            return false;
    }
    return true;
}

static void submit(job_set_t *job_set, queued_job_t *queued)
{
    static const queue_handlers_t handlers = {
        .is_prepared = is_prepared, .placed = on_placed, .refused = on_refused};
    queue_add(job_set->head->queue, queued, &handlers, job_set);
}

static void enqueue(void *context, job_spec_t *spec, spawner_t spawner)
{
    job_set_t *job_set = context;
    strv_t overrides = job_set->head->fleet->standing ? rmaps_gpu_overrides(spec) : (strv_t){0};
    for (size_t i = 0; i < overrides.count; i++)
        connection_tell(job_set->owner.connection,
                        "-x %s has no effect on ranks that ask standing daemons for GPUs; they are "
                        "given those that are free",
                        overrides.items[i]);
    strv_clear(&overrides);
    queued_job_t queued = {.owner = &job_set->owner, .spec = *spec, .spawner = spawner};
    queued.does_without_lost_hosts = job_set->head->plan->does_without_bad_hosts &&
                                     job_set->restarts && !queued_job_is_spawn(&queued);
    submit(job_set, &queued);
    *spec = (job_spec_t){0};
}

static outcome_t outcome_of(const job_set_t *job_set, const root_cause_t *root_cause)
{
    const head_parts_t *head = job_set->head;
    const timing_t *timing = &job_set->timing;
    double now = loop_now(head->loop);
    return (outcome_t){
        .status = root_cause_status(root_cause),
        .failure = root_cause_failure(root_cause),
        .failed_job = root_cause_job_number(root_cause),
        .seconds = timing->launched > 0 ? now - timing->launched : 0,
        .phases = timing_phases(timing, inventory_all_up(head->inventory), now, head->fleet)};
}

bool job_set_blames_spare(const job_set_t *job_set, const failure_t *failure)
{
    return job_set->restarts && restarts_blames_spare(job_set->restarts, failure);
}

void job_set_restart(job_set_t *job_set, const root_cause_t *root_cause)
{
    owner_t *owner = &job_set->owner;
    outcome_t outcome = outcome_of(job_set, root_cause);
    RUN_HOOK(job_set->features, session_hooks_t, attempt_failed, &outcome);
    owner->restart_count++;
    owner->jobs_launched = owner->ranks_launched = 0;
    owner->is_ending = job_set->awaits_handlers = false;
    names_forget_session(job_set->head->names, owner->session);
    streams_restart(job_set->streams);
    RUN_HOOK(job_set->features, session_hooks_t, restart);
    watchdog_destroy(job_set->watchdog);
    job_set->watchdog = watchdog_create(job_set->head, owner);
    double now = loop_now(job_set->head->loop);
    job_set->timing = (timing_t){.began = now, .submitted = now};
    queued_job_t queued = restarts_plan(job_set->restarts, outcome.failure, outcome.seconds);
    submit(job_set, &queued);
}

/* What the daemons report */

void job_set_refuse_spawn(job_set_t *job_set, running_job_t *job, const failure_t *failure)
{
    spawn_refuse(job_set->head->overlay, &job_set->owner, &job->spawner,
                 failure_describe(failure, job_set->head->fleet, job->number).text);
    job_refuse(job);
}

void job_set_check_exit(job_set_t *job_set, const running_job_t *job, const failure_t *exit)
{
    watchdog_check_exit(job_set->watchdog, job, exit);
}

static void retire(job_set_t *job_set, running_job_t *job)
{
    const head_parts_t *head = job_set->head;
    host_warnings_flush(job_set->warnings);
    idset_t killed = job_take_killed(job);
    if (killed.count > 0)
        connection_tell(
            job_set->owner.connection,
            "%s had %s %g s after %s, and got SIGKILL; odls_base_sigkill_timeout sets that time",
            job_describe_ranks(job, killed).text,
            job_set->awaits_handlers ? "ignored SIGTERM, or not ended" : "not ended",
            job_set_grace(job_set), job_set->awaits_handlers ? "it" : "SIGTERM");
    /* MSG_FORGET is needless for mpirun's only job, as the daemons are about to exit. */
    if (head->fleet->standing || job_set->owner.jobs_launched > 1 ||
        job_set->owner.submission->restarts > 0 || queue_next(head->queue, NULL, NULL))
        job_tell(job, DAEMON_ALL, (message_t){.type = MSG_FORGET});
    RUN_HOOK(job_set->features, session_hooks_t, job_done, job);
    watchdog_note_end(job_set->watchdog, job);
    jobs_remove(head->jobs, job);
    watch_trigger(job_set->changed);
}

void job_set_write_off_host(job_set_t *job_set, running_job_t *job, uint32_t daemon)
{
    if (!job_is_busy_on(job, daemon))
        return;
    RUN_HOOK(job_set->features, session_hooks_t, host_done, job, daemon);
    queue_note_free_slots(job_set->head->queue);
    if (job_note_host_done(job, daemon) > 0)
        watchdog_note_progress(job_set->watchdog, job, daemon, PROGRESS_LEFT);
    else
        retire(job_set, job);
}

bool job_set_lose_host(job_set_t *job_set, const failure_t *why)
{
    bool had_ranks = false;
    for (running_job_t *job = jobs_next(job_set->head->jobs, &job_set->owner, NULL), *next; job;
         job = next) {
        next = jobs_next(job_set->head->jobs, &job_set->owner, job);
        streams_lose_host(job_set->streams, job, why->host);
        if (!job_is_busy_on(job, why->host)) {
            job_excuse_host(job, why->host);
            continue;
        }
        had_ranks = true;
        job_set->handlers->failed(job_set->context, why, job);
        job_set_write_off_host(job_set, job, why->host);
    }
    return had_ranks;
}

static void note_lack_of_ulfm(const job_set_t *job_set, running_job_t *job)
{
    if (job_can_outlive_ranks(job))
        connection_tell(job_set->owner.connection,
                        "--with-ft has no effect on this program: only Open MPI 5 can recover, so "
                        "a death ends the job");
    job_note_lack_of_ulfm(job);
}

static void await_handlers(job_set_t *job_set)
{
    if (job_set->awaits_handlers)
        return;
    job_set->awaits_handlers = true;
    connection_tell(job_set->owner.connection,
                    "waiting up to %g s for the ranks that are handling SIGTERM; "
                    "SIGINT or SIGQUIT kills them now",
                    job_set_grace(job_set));
}

static running_job_t *job_of(const job_set_t *job_set, const message_t *report)
{
    return jobs_find(job_set->head->jobs, report->job);
}

static void on_progress(void *context, message_t *report)
{
    job_set_t *job_set = context;
    running_job_t *job = job_of(job_set, report);
    if (report->progress == PROGRESS_HANDLES_TERM)
        await_handlers(job_set);
    if (report->progress == PROGRESS_STARTED)
        job_note_host_started(job);
    if (report->progress == PROGRESS_JOINED_BY_PMI1 || report->progress == PROGRESS_LACKS_ULFM)
        note_lack_of_ulfm(job_set, job);
    watchdog_note_progress(job_set->watchdog, job, report->source, report->progress);
}

static void on_rank_ended(void *context, message_t *report)
{
    const job_set_t *job_set = context;
    job_note_rank_ended(job_of(job_set, report), report->rank);
    queue_note_free_slots(job_set->head->queue);
}

static void on_output_ended(void *job_set, message_t *report)
{
    job_note_output_ended(job_of(job_set, report), report->rank);
}

static void on_killed(void *job_set, message_t *report)
{
    for (size_t i = 0; i < report->ranks.count; i++)
        job_note_killed(job_of(job_set, report), report->ranks.items[i]);
}

static void on_failure(void *context, message_t *report)
{
    const job_set_t *job_set = context;
    if (report->failure.kind == FAILURE_DAEMON_STOPPED) {
        inventory_note_leaving(job_set->head->inventory, report->source);
        queue_note_lost_hosts(job_set->head->queue);
    }
    job_set->handlers->failed(job_set->context, &report->failure, job_of(job_set, report));
}

static void on_done(void *context, message_t *report)
{
    job_set_t *job_set = context;
    running_job_t *job = job_of(job_set, report);
    if (job->number == 1)
        timing_add(&job_set->timing, report->source, &report->times);
    job_set_write_off_host(job_set, job, report->source);
}

static void on_timed_out(void *job_set, message_t *report)
{
    job_tell(job_of(job_set, report), DAEMON_ALL,
             (message_t){.type = MSG_CANCEL, .collective = report->collective});
}

static const handler_t reports[] = {
    {MSG_PROGRESS, on_progress},         {MSG_RANK_ENDED, on_rank_ended},
    {MSG_OUTPUT_ENDED, on_output_ended}, {MSG_KILLED, on_killed},
    {MSG_FAILURE, on_failure},           {MSG_DONE, on_done},
    {MSG_TIMED_OUT, on_timed_out},       {0}};

/* The end */

void job_set_close(job_set_t *job_set)
{
    job_set->owner.is_ending = true;
    file_calls_abandon(job_set->owner.file_calls);
    queue_cancel(job_set->head->queue, &job_set->owner);
    watch_trigger(job_set->changed);
}

void job_set_signal(job_set_t *job_set, int number)
{
    FOR_EACH_RUNNING (job, job_set->head->jobs, &job_set->owner)
        job_tell(job, DAEMON_ALL, (message_t){.type = MSG_SIGNAL, .signal = number});
}

void job_set_end(job_set_t *job_set, ending_t ending)
{
    if (ending.manner != END_WITH_KILL)
        job_set->ending = ending;
    FOR_EACH_RUNNING (job, job_set->head->jobs, &job_set->owner)
        job_tell(job, DAEMON_ALL, (message_t){.type = MSG_END, .ending = ending});
}

double job_set_grace(const job_set_t *job_set)
{
    const job_options_t *options = &job_set->owner.submission->options;
    return MAX(ending_grace(job_set->ending, options),
               job_set->awaits_handlers ? handler_grace(options) : 0);
}

bool job_set_has_work(const job_set_t *job_set)
{
    return jobs_next(job_set->head->jobs, &job_set->owner, NULL) ||
           queue_next(job_set->head->queue, &job_set->owner, NULL);
}

bool job_set_clean_up(job_set_t *job_set)
{
    bool is_clean = true;
    for (size_t i = 0; i < job_set->features.count; i++) {
        const session_hooks_t *hooks = job_set->features.items[i].type;
        is_clean &=
            !hooks->clean_up || hooks->clean_up(job_set->features.items[i].data, job_set->changed);
    }
    return is_clean;
}

void job_set_conclude(const job_set_t *job_set, const root_cause_t *root_cause)
{
    outcome_t outcome = outcome_of(job_set, root_cause);
    if (job_set->owner.submission->timing)
        timing_report(&job_set->timing, &outcome.phases, job_set->owner.connection);
    RUN_HOOK(job_set->features, session_hooks_t, conclude, &outcome);
}

job_set_t *job_set_create(const head_parts_t *head, connection_t *connection,
                          submission_t *submission, watch_t *changed,
                          const job_set_handlers_t *handlers, void *context)
{
    job_set_t *job_set = NEW(job_set_t);
    file_calls_t *calls =
        file_calls_create(head->loop, fleet_name(head->fleet, DAEMON_HEAD), connection,
                          submission->options.params.errmgr_warn_after);
    *job_set =
        (job_set_t){.head = head,
                    .owner = {.session = connection_id(connection),
                              .submission = submission,
                              .connection = connection,
                              .reports = &job_set->reports,
                              .file_calls = calls,
                              .record_fields = json_object(),
                              .fail = fail,
                              .context = job_set},
                    .handlers = handlers,
                    .context = context,
                    .changed = changed,
                    .timing = {.began = submission->began, .submitted = loop_now(head->loop)}};
    const owner_t *owner = &job_set->owner;
    dispatcher_add(&job_set->reports, reports, job_set);
    job_set->streams = streams_create(head, owner, changed);
    job_set->spawns = spawns_create(head, owner, &submission->spec, enqueue, job_set);
    job_set->warnings = host_warnings_create(head, connection);
    host_warnings_listen(job_set->warnings, &job_set->reports);
    job_set->watchdog = watchdog_create(head, owner);
    job_set->restarts = submission->restarts > 0 ? restarts_create(head, owner) : NULL;
    FOR_EACH_HOOKS (hooks, head_hooks)
        if (hooks->session.create)
            hooks_keep(&job_set->features, &hooks->session, hooks->session.create(head, owner));
    enqueue(job_set, &submission->spec, (spawner_t){0});
    return job_set;
}

void job_set_destroy(job_set_t *job_set)
{
    const head_parts_t *head = job_set->head;
    queue_cancel(head->queue, &job_set->owner);
    file_calls_destroy(job_set->owner.file_calls);
    RUN_HOOK(job_set->features, session_hooks_t, destroy);
    free(job_set->features.items);
    watchdog_destroy(job_set->watchdog);
    streams_destroy(job_set->streams);
    for (running_job_t *job; (job = jobs_next(head->jobs, &job_set->owner, NULL));)
        jobs_remove(head->jobs, job);
    names_forget_session(head->names, job_set->owner.session);
    host_warnings_destroy(job_set->warnings);
    spawns_destroy(job_set->spawns);
    dispatcher_clear(&job_set->reports);
    json_decref(job_set->owner.record_fields);
    restarts_destroy(job_set->restarts);
    free(job_set);
}
