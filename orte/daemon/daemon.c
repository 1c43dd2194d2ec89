/* Creates a daemon's modules, and follows the table `life` until the daemon exits. The daemon
 * finishes once, from the only row that leads to FINISHED, and only after `tidy` has found no job,
 * PMI server, child or stray process left. A deadline bounds the wait for children and strays: in
 * FORCING, children are no longer awaited and strays get SIGKILL. The deadline is put off only
 * while a rank is handling SIGTERM within its time. */
#include "orte/daemon/daemon.h"

#include "opal/util/machine.h"
#include "opal/util/text.h"
#include "orte/daemon/downlinks.h"
#include "orte/daemon/roll_calls.h"
#include "orte/daemon/services.h"
#include "orte/hooks/hooks.h"
#include "orte/net/network.h"

/* Beyond what the ranks are allowed, before the daemons below are no longer waited for. */
#define EXIT_SLACK_SECONDS 2.0

enum {
    SERVING = 1 << 0,
    DRAINING = 1 << 1, /* stays to deliver the output of its ranks as they end */
    ORPHANED = 1 << 2, /* has lost its parent, and asks the scheduler why */
    EXITING = 1 << 3,
    FORCING = 1 << 4,
    FINISHED = 1 << 5,
    IN_SERVICE = SERVING | DRAINING | ORPHANED,
};

enum {
    TOLD_TO_STOP = 1 << 0, /* by a signal */
    TOLD_TO_EXIT = 1 << 1,
    PARENT_LOST = 1 << 2,
    NO_JOBS_LEFT = 1 << 3,
    TIME_UP = 1 << 4,
    NOTHING_LEFT = 1 << 5,
};

struct daemon {
    daemon_parts_t parts;
    daemon_handlers_t handlers;
    machine_t life;
    uplink_t *uplink;
    downlinks_t *downlinks;
    services_t *services;
    roll_calls_t *roll_calls;
    features_t features;
    state_query_t *orphan_query; /* NULL unless the scheduler started the daemons */
    watch_t *deadline;
    int stop_signal, exit_status;
    ending_t ending;
};

#define FOR_EACH_JOB(job, daemon)                                                                  \
    for (local_job_t * (job) = NULL; ((job) = job_table_next((daemon)->parts.jobs, job));)

static void start_exit_clock(const daemon_t *daemon)
{
    double grace = daemon->ending.manner == END_BY_SCHEDULER
                       ? daemon->ending.scheduler_grace + EXIT_SLACK_SECONDS
                       : daemon->parts.fleet->params.odls_base_sigkill_timeout;
    timer_set(daemon->deadline, grace + EXIT_SLACK_SECONDS);
    watch_trigger(daemon->parts.settled);
}

static void abandon_output(const daemon_t *daemon)
{
    FOR_EACH_JOB (job, daemon)
        local_job_abandon_output(job);
}

static void begin_exit(void *context)
{
    const daemon_t *daemon = context;
    uplink_stop(daemon->uplink);
    downlinks_dismiss(daemon->downlinks);
    abandon_output(daemon);
    job_table_close(daemon->parts.jobs, daemon->ending);
    start_exit_clock(daemon);
}

static void take_exit(daemon_t *daemon, int status, ending_t ending)
{
    if (!machine_is_in(&daemon->life, IN_SERVICE))
        return;
    daemon->exit_status = status;
    daemon->ending = ending;
    machine_raise(&daemon->life, TOLD_TO_EXIT);
}

static void shut_down(daemon_t *daemon, int status, ending_t ending)
{
    overlay_send(daemon->parts.overlay, DAEMON_ALL,
                 &(message_t){.type = MSG_EXIT, .exit = {status, ending}});
    take_exit(daemon, status, ending);
}

void daemon_shut_down(daemon_t *daemon, int status)
{
    shut_down(daemon, status, (ending_t){.manner = END_WITH_TERM});
}

/* For one job, or with 0 for the fleet. */
static void report_stop(const daemon_t *daemon, uint32_t job)
{
    int status = daemon->parts.fleet->daemons.are_tasks ? STATUS_SIGNAL_BASE + daemon->stop_signal
                                                        : STATUS_RUNTIME;
    overlay_report_failure(daemon->parts.overlay, (failure_t){.kind = FAILURE_DAEMON_STOPPED,
                                                              .job = job,
                                                              .host = daemon->parts.self,
                                                              .status = status,
                                                              .signal = daemon->stop_signal});
}

/* SIGKILL may follow at once, so the files go first. */
static void fail_jobs(void *context)
{
    const daemon_t *daemon = context;
    pmi_remove_files(daemon->parts.pmi);
    FOR_EACH_JOB (job, daemon)
        if (!local_job_is_done(job))
            report_stop(daemon, local_job_description(job)->id);
    start_exit_clock(daemon);
}

static void leave_fleet(void *context)
{
    daemon_t *daemon = context;
    report_stop(daemon, 0);
    downlinks_release(daemon->downlinks);
    daemon_shut_down(daemon, STATUS_RUNTIME);
}

/* A scheduler kills what is left of a batch script first, the head included, and only then learns
 * that the job is over. */
static void ask_scheduler(void *context)
{
    daemon_t *daemon = context;
    abandon_output(daemon);
    if (daemon->orphan_query)
        state_query_request(daemon->orphan_query, SAME_SIGNAL_SECONDS);
    else
        daemon_shut_down(daemon, STATUS_RUNTIME);
}

static void on_orphan_answer(void *context, allocation_state_t allocation)
{
    daemon_t *daemon = context;
    bool is_ending = allocation.state == ALLOCATION_ENDING ||
                     (allocation.state == ALLOCATION_UNKNOWN &&
                      signals_scheduler_sent_term(daemon->parts.signals));
    shut_down(daemon, STATUS_RUNTIME,
              (ending_t){.manner = is_ending ? END_BY_SCHEDULER : END_WITH_TERM,
                         .scheduler_grace = allocation.grace});
}

static void force_exit(void *context)
{
    const daemon_t *daemon = context;
    downlinks_force(daemon->downlinks);
    watch_trigger(daemon->parts.settled);
}

static void finish(void *context)
{
    const daemon_t *daemon = context;
    timer_cancel(daemon->deadline);
    pmi_remove_files(daemon->parts.pmi);
    link_flush(overlay_parent_link(daemon->parts.overlay));
    daemon->handlers.finished(daemon->handlers.context, daemon->exit_status);
}

/* clang-format off */
static const transition_t life[] = {
    {SERVING,            TOLD_TO_STOP,           fail_jobs,     DRAINING},
    {DRAINING,           NO_JOBS_LEFT | TIME_UP, leave_fleet,   DRAINING},
    {SERVING | DRAINING, PARENT_LOST,            ask_scheduler, ORPHANED},
    {ORPHANED,           TOLD_TO_STOP | TIME_UP, leave_fleet,   ORPHANED},
    {IN_SERVICE,         TOLD_TO_EXIT,           begin_exit,    EXITING},
    {EXITING,            TIME_UP,                force_exit,    FORCING},
    {EXITING | FORCING,  NOTHING_LEFT,           finish,        FINISHED},
    {0},
};
/* clang-format on */

static bool has_nothing_left(const daemon_t *daemon)
{
    bool at_once = machine_is_in(&daemon->life, FORCING);
    return pmi_wind_up(daemon->parts.pmi, at_once) && downlinks_are_gone(daemon->downlinks) &&
           platform_signal_strays(daemon->parts.platform, at_once ? SIGKILL : SIGTERM) == 0;
}

static void tidy(void *context)
{
    daemon_t *daemon = context;
    job_table_tidy(daemon->parts.jobs);
    if (job_table_next(daemon->parts.jobs, NULL))
        return;
    machine_raise(&daemon->life, NO_JOBS_LEFT);
    if (machine_is_in(&daemon->life, EXITING | FORCING) && has_nothing_left(daemon))
        machine_raise(&daemon->life, NOTHING_LEFT);
}

static void on_deadline(void *context)
{
    daemon_t *daemon = context;
    bool is_awaited = false;
    FOR_EACH_JOB (job, daemon)
        is_awaited |= local_job_awaits_handlers(job);
    if (is_awaited)
        start_exit_clock(daemon);
    else
        machine_raise(&daemon->life, TIME_UP);
}

/* Neighbours */

static void on_detached(void *context, detachment_t detachment, const char *why)
{
    daemon_t *daemon = context;
    platform_detach(daemon->parts.platform, why);
    if (detachment == DETACHED_ALONE)
        downlinks_release(daemon->downlinks);
    machine_raise(&daemon->life, PARENT_LOST);
}

static void on_link_closed(void *context, uint32_t neighbour, link_ending_t ending, const char *why)
{
    const daemon_t *daemon = context;
    if (neighbour > daemon->parts.self)
        downlinks_note_closed(daemon->downlinks, neighbour, ending, why);
    else if (machine_is_in(&daemon->life, IN_SERVICE))
        uplink_note_closed(daemon->uplink, ending, why);
    else
        platform_detach(daemon->parts.platform, NULL);
}

static void on_missed(void *context, uint32_t neighbour)
{
    const daemon_t *daemon = context;
    if (neighbour > daemon->parts.self)
        downlinks_note_missed(daemon->downlinks, neighbour);
    else
        uplink_note_missed(daemon->uplink);
}

static void on_back(void *context, uint32_t neighbour)
{
    const daemon_t *daemon = context;
    if (neighbour > daemon->parts.self)
        downlinks_note_back(daemon->downlinks, neighbour);
}

/* Messages and questions */

static void on_exit_message(void *daemon, message_t *message)
{
    take_exit(daemon, message->exit.status, message->exit.ending);
}

/* Fails a job that the head launched before it heard that this daemon is stopping. */
static void on_launch(void *context, message_t *message)
{
    const daemon_t *daemon = context;
    if (machine_is_in(&daemon->life, DRAINING) &&
        roster_count(&message->launch.job->roster, daemon->parts.self) > 0)
        report_stop(daemon, message->launch.job->id);
}

static void on_joined(void *context, message_t *message)
{
    const daemon_t *daemon = context;
    default_text(&daemon->parts.fleet->hosts[message->joined.daemon].name, message->joined.name);
}

static void answer_survey(void *context, asking_t asking, const void *survey)
{
    const daemon_t *daemon = context;
    survey_answer_t answer = {0};
    if (fleet_may_run_ranks_on(daemon->parts.fleet, daemon->parts.self))
        platform_survey(daemon->parts.platform, survey, &answer);
    reducer_answer(asking, &answer);
}

/* Signals and children */

static void on_child_exited(void *context)
{
    const daemon_t *daemon = context;
    FOR_EACH_JOB (job, daemon)
        local_job_review(job);
    watch_trigger(daemon->parts.settled);
}

static void on_signal(void *context, signal_t signal)
{
    signals_take(((daemon_t *) context)->parts.signals, signal);
}

static void on_scheduler_signal(void *context, int number)
{
    const daemon_t *daemon = context;
    FOR_EACH_JOB (job, daemon)
        local_job_note_signal(job, number);
    overlay_tell_head(daemon->parts.overlay, &(message_t){.type = MSG_SIGNALLED, .signal = number});
}

static void deliver_signal(void *context, uint32_t id, int number)
{
    const daemon_t *daemon = context;
    FOR_EACH_JOB (job, daemon)
        if (id == 0 || id == local_job_description(job)->id)
            local_job_signal(job, number);
}

static void on_termination(void *context, int number)
{
    daemon_t *daemon = context;
    daemon->stop_signal = daemon->stop_signal ? daemon->stop_signal : number;
    if (daemon->handlers.terminated)
        daemon->handlers.terminated(daemon->handlers.context, number);
    else
        machine_raise(&daemon->life, TOLD_TO_STOP);
}

static void report_up(const daemon_t *daemon)
{
    overlay_t *overlay = daemon->parts.overlay;
    problem_t problem;
    if (!services_open(daemon->services, &problem)) {
        problem.status = STATUS_RUNTIME;
        overlay_report_problem(overlay, 0, &problem);
        return;
    }
    char *switch_name = platform_switch_name(daemon->parts.platform), *address = NULL,
         *parent_address = NULL;
    if (overlay_parent_link(overlay))
        network_addresses_of(link_fd(overlay_parent_link(overlay)), &address, &parent_address);
    overlay_tell_head(overlay, &(message_t){.type = MSG_UP,
                                            .arrival = {.switch_name = switch_name,
                                                        .address = address,
                                                        .parent_address = parent_address}});
    free(switch_name);
    free(address);
    free(parent_address);
}

static void create_modules(daemon_t *daemon)
{
    static const signals_handlers_t signals_handlers = {
        .received = on_scheduler_signal, .deliver = deliver_signal, .terminated = on_termination};
    daemon_parts_t *parts = &daemon->parts;
    parts->signals = signals_create(parts->platform, &signals_handlers, daemon);
    daemon->downlinks = downlinks_create(parts->platform, parts->overlay, on_child_exited, daemon);
    daemon->uplink = uplink_create(parts->platform, parts->overlay, on_detached, daemon);
    parts->reducer = reducer_create(parts->overlay);
    reducer_respond(parts->reducer, &survey_question, answer_survey, daemon);
    daemon->services = services_create(parts);
    daemon->roll_calls = roll_calls_create(parts);
    FOR_EACH_HOOKS (hooks, daemon_hooks)
        if (hooks->create)
            hooks_keep(&daemon->features, hooks, hooks->create(parts));
}

daemon_t *daemon_create(platform_t *platform, fleet_t *fleet, uint32_t self, link_t *parent,
                        const daemon_handlers_t *handlers)
{
    static const overlay_handlers_t overlay_handlers = {
        .closed = on_link_closed, .missed = on_missed, .back = on_back};
    static const platform_handlers_t platform_handlers = {on_signal, on_child_exited};
    static const handler_t messages[] = {
        {MSG_EXIT, on_exit_message}, {MSG_LAUNCH, on_launch}, {MSG_JOINED, on_joined}, {0}};
    loop_t *loop = platform_loop(platform);
    daemon_t *daemon = NEW(daemon_t);
    overlay_t *overlay = overlay_create(loop, fleet, self, &overlay_handlers, daemon);
    *daemon = (daemon_t){.parts = {.platform = platform,
                                   .fleet = fleet,
                                   .self = self,
                                   .loop = loop,
                                   .overlay = overlay,
                                   .settled = watch_timer(loop, tidy, daemon)},
                         .handlers = *handlers,
                         .life = {.table = life, .owner = daemon, .state = SERVING},
                         .deadline = watch_timer(loop, on_deadline, daemon)};
    overlay_listen(overlay, messages, daemon);
    if (parent)
        overlay_attach_parent(overlay, tree_parent(tree_of(fleet), self), parent);
    platform_attach(platform, overlay, &platform_handlers, daemon);
    create_modules(daemon);
    const scheduler_t *scheduler = platform_scheduler(platform);
    if (scheduler && fleet->daemons.are_tasks)
        daemon->orphan_query = state_query_create(loop, scheduler, on_orphan_answer, daemon);
    report_up(daemon);
    return daemon;
}

void daemon_destroy(daemon_t *daemon)
{
    RUN_HOOK(daemon->features, daemon_hooks_t, destroy);
    free(daemon->features.items);
    roll_calls_destroy(daemon->roll_calls);
    services_destroy(daemon->services);
    reducer_destroy(daemon->parts.reducer);
    signals_destroy(daemon->parts.signals);
    uplink_destroy(daemon->uplink);
    downlinks_destroy(daemon->downlinks);
    state_query_destroy(daemon->orphan_query);
    overlay_destroy(daemon->parts.overlay);
    watch_destroy(daemon->deadline);
    watch_destroy(daemon->parts.settled);
    free(daemon);
}

const daemon_parts_t *daemon_parts(const daemon_t *daemon)
{
    return &daemon->parts;
}

launcher_t *daemon_launcher(const daemon_t *daemon)
{
    return downlinks_launcher(daemon->downlinks);
}

uplink_t *daemon_uplink(const daemon_t *daemon)
{
    return daemon->uplink;
}

void daemon_ask_head(daemon_t *daemon, const message_t *request, replier_t replier)
{
    services_ask_head(daemon->services, request, replier);
}
