/* The daemon's own life: its neighbours, the orders that it gets, and shutting down. */
#include <malloc.h>
#include <signal.h>
#include <unistd.h>

#include "opal/mca/params.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/daemon/state.h"
#include "orte/iof/stdin_passing.h"
#include "orte/oob/network.h"

/* Beyond what the ranks are allowed, before the daemons below are no longer waited for. */
#define EXIT_SLACK_SECONDS 2.0

enum { KEPT_HEAP_BYTES = 4 << 20 };

strv_t daemon_prepare_process(void)
{
    strv_t env = {0};
    strv_extend(&env, environ);
    setenv("HWLOC_PLUGINS_PATH", "/dev/null",
           false);                        /* they load GPU and XML libraries, for 6 ms */
    setenv("PMIX_MCA_gds", "hash", true); /* as the ranks are told */
    unsetenv("PMIX_NAMESPACE");           /* a nested launch is no client of the outer one */
    unsetenv("PMIX_RANK");
    /* Every fence would otherwise give memory back to the kernel, and fault it in again. */
    mallopt(M_TRIM_THRESHOLD, KEPT_HEAP_BYTES);
    mallopt(M_MMAP_THRESHOLD, KEPT_HEAP_BYTES / 2);
    mallopt(M_MXFAST, 0); /* and would merge its many small blocks on freeing its large one */
    signal(SIGXFSZ, SIG_IGN);
    loop_init();
    return env;
}

void daemon_exit_process(int status)
{
#ifdef ROLLCALL_INSTRUMENTED /* the leak check and coverage counts are destructors too */
    exit(status);
#else
    _exit(status);
#endif
}

router_t *daemon_router(const daemon_t *daemon)
{
    return daemon->router;
}

launcher_t *daemon_launcher(const daemon_t *daemon)
{
    return daemon->launcher;
}

static void send_notice(void *context, const char *line)
{
    daemon_t *daemon = context;
    packer_t message = message_begin(MSG_NOTICE);
    pack_text(&message, line);
    router_send(daemon->router, DAEMON_HEAD, &message);
}

void daemon_report_lost(daemon_t *daemon, uint32_t lost, const problem_t *problem)
{
    packer_t message = message_begin(MSG_LOST);
    pack_u32(&message, lost);
    pack_u32(&message, (uint32_t) problem->status);
    pack_text(&message, problem->text);
    router_send(daemon->router, DAEMON_HEAD, &message);
}

static void finish_if_alone(daemon_t *daemon)
{
    if (daemon->jobs || !pmi_wind_up(daemon->pmi, daemon->out_of_patience) ||
        launcher_has_agents(daemon->launcher) || router_child_links(daemon->router) > 0)
        return;
    if (strays_signal(&daemon->strays, daemon->out_of_patience ? SIGKILL : SIGTERM) > 0)
        return;
    daemon->finished = true;
    pmi_remove_files();
    if (daemon->self != DAEMON_HEAD)
        link_flush(router_link(daemon->router, tree_parent(daemon->fleet->tree, daemon->self)));
    daemon->hooks.finished(daemon->hooks.context, daemon->exit_status);
}

static void resign(daemon_t *daemon)
{
    daemon_report_lost(daemon, daemon->self, &daemon->dismissal);
    daemon_shut_down(daemon, STATUS_RUNTIME);
}

static void tidy(void *context)
{
    daemon_t *daemon = context;
    local_job_t *job, *next;
    HASH_ITER (hh, daemon->jobs, job, next) {
        /* Another job's ranks may still be finishing a fence that this job's have left. */
        bool unwanted = daemon->exiting ||
                        (job->forgotten && (job->doomed || !fences_involve(daemon, job->id)));
        if (unwanted && (job->done || !job->job))
            local_job_destroy(job);
    }
    if (daemon->dismissal.status && !daemon->exiting && !daemon->jobs)
        resign(daemon);
    if (daemon->exiting && !daemon->finished)
        finish_if_alone(daemon);
}

void daemon_tidy_soon(daemon_t *daemon)
{
    watch_trigger(daemon->tidier);
}

static void on_child_gone(void *context)
{
    daemon_t *daemon = context;
    for (local_job_t *job = daemon->jobs; job; job = job->hh.next)
        local_job_review(job);
    daemon_tidy_soon(daemon);
}

static void start_exit_clock(daemon_t *daemon, ending_t ending)
{
    double grace = ending.manner == END_BY_SCHEDULER ? ending.scheduler_grace + EXIT_SLACK_SECONDS
                                                     : param_seconds("odls_base_sigkill_timeout");
    timer_set(daemon->exit_deadline, grace + EXIT_SLACK_SECONDS);
}

static void abandon_output(daemon_t *daemon)
{
    for (local_job_t *job = daemon->jobs; job; job = job->hh.next)
        if (job->sources)
            sources_abandon(job->sources);
}

static void begin_exit(daemon_t *daemon, int status, ending_t ending)
{
    if (daemon->exiting)
        return;
    daemon->exiting = true;
    daemon->exit_status = status;
    launcher_stop(daemon->launcher, false);
    abandon_output(daemon);
    for (local_job_t *job = daemon->jobs; job; job = job->hh.next)
        local_job_end(job, ending);
    start_exit_clock(daemon, ending);
    daemon_tidy_soon(daemon);
}

static void shut_down(daemon_t *daemon, int status, ending_t ending)
{
    packer_t message = message_begin(MSG_EXIT);
    pack_u32(&message, (uint32_t) status);
    ending_pack(&message, ending);
    router_send(daemon->router, DAEMON_ALL, &message);
    begin_exit(daemon, status, ending);
}

void daemon_shut_down(daemon_t *daemon, int status)
{
    shut_down(daemon, status, (ending_t){.manner = END_WITH_TERM});
}

static void on_orphan_answer(void *context, allocation_state_t allocation)
{
    daemon_t *daemon = context;
    bool is_ending = allocation.state == ALLOCATION_ENDING ||
                     (allocation.state == ALLOCATION_UNKNOWN && daemon->scheduler_sent_term);
    shut_down(daemon, STATUS_RUNTIME,
              (ending_t){is_ending ? END_BY_SCHEDULER : END_WITH_TERM, allocation.grace});
}

/* A scheduler kills what is left of a batch script first, the head included, and only then learns
 * that the job is over. */
static void lose_parent(daemon_t *daemon, const char *why)
{
    log_set_sink(NULL, NULL);
    if (!daemon->exiting && daemon->fleet->style == PLM_EXTERNAL)
        log_notice("lost mpirun: %s", why);
    abandon_output(daemon);
    if (daemon->orphan_query && !daemon->exiting)
        state_query_request(daemon->orphan_query, SAME_SIGNAL_SECONDS);
    else
        daemon_shut_down(daemon, STATUS_RUNTIME);
}

static void on_exit_deadline(void *context)
{
    daemon_t *daemon = context;
    if (!daemon->exiting) {
        resign(daemon);
        return;
    }
    daemon->out_of_patience = true;
    tree_t tree = daemon->fleet->tree;
    for (uint32_t i = 0; i < tree_child_count(tree, daemon->self); i++)
        router_drop(daemon->router, tree_first_child(tree, daemon->self) + i);
    launcher_stop(daemon->launcher, true);
    daemon_tidy_soon(daemon);
}

static void lose_neighbour(void *context, uint32_t neighbour, const char *why)
{
    daemon_t *daemon = context;
    router_drop(daemon->router, neighbour);
    if (neighbour < daemon->self) {
        lose_parent(daemon, why);
    } else if (!daemon->exiting) {
        problem_t problem;
        problem_set(&problem, STATUS_RUNTIME, "lost the daemon on %s: %s",
                    fleet_name(daemon->fleet, neighbour), why);
        daemon_report_lost(daemon, neighbour, &problem);
        launcher_abandon(daemon->launcher, neighbour);
        survey_review(daemon);
    }
    daemon_tidy_soon(daemon);
}

static void lose_if_silent(daemon_t *daemon, uint32_t neighbour)
{
    char why[128];
    snprintf(why, sizeof why,
             "nothing heard for %g s (errmgr_heartbeat_timeout); it is frozen or cut off",
             param_seconds("errmgr_heartbeat_timeout"));
    if (router_is_silent(daemon->router, neighbour))
        lose_neighbour(daemon, neighbour, why);
}

static void on_suspension_answer(void *context, allocation_state_t allocation)
{
    daemon_t *daemon = context;

    for (uint32_t i = 0; i < tree_child_count(daemon->fleet->tree, DAEMON_HEAD); i++) {
        if (allocation.state == ALLOCATION_SUSPENDED)
            router_forgive(daemon->router, i + 1);
        else
            lose_if_silent(daemon, i + 1);
    }
}

/* The head may be outside the job, and then goes on running while the job is suspended. */
static void on_silent(void *context, uint32_t neighbour)
{
    daemon_t *daemon = context;
    if (!daemon->suspension_query || daemon->self != DAEMON_HEAD)
        lose_if_silent(daemon, neighbour);
    else if (!state_query_is_pending(daemon->suspension_query))
        state_query_request(daemon->suspension_query, 0);
}

static void forget_subtree(daemon_t *daemon, uint32_t top)
{
    for (uint32_t lost = top; daemon->plane && lost < daemon->fleet->tree.size; lost++) {
        if (tree_contains(daemon->fleet->tree, top, lost)) {
            dataplane_forget(daemon->plane, lost);
            grpcomm_daemon_lost(daemon->grpcomm, lost);
        }
    }
}

static void obey_about_job(daemon_t *daemon, message_t *message)
{
    unpacker_t *in = &message->body;
    local_job_t *job = local_job_find(daemon, unpack_u32(in));
    if (!job)
        return;
    if (message->type == MSG_SIGNAL) {
        int number = (int) unpack_below(in, NSIG);
        local_job_note_warning(job, number);
        signals_relay(daemon->signals, job->id, number);
    } else if (message->type == MSG_END) {
        job->doomed = true;
        local_job_end(job, ending_unpack(in));
    } else if (message->type == MSG_FORGET) {
        job->forgotten = true;
        daemon_tidy_soon(daemon);
    } else if (message->type == MSG_CREDIT && job->sources) {
        sources_grant(job->sources, unpack_u32(in));
    } else if (message->type == MSG_INPUT && job->feed) {
        feed_write(job->feed, in->rest);
    }
}

static void take_exit(daemon_t *daemon, unpacker_t *in)
{
    int status = (int) unpack_u32(in);
    begin_exit(daemon, status, ending_unpack(in));
}

static void on_message(void *context, message_t *message)
{
    daemon_t *daemon = context;
    switch (message->type) {
    case MSG_SURVEY:
        survey_begin(daemon, &message->body);
        break;
    case MSG_SURVEY_REPORT:
        survey_take_report(daemon, message->source, &message->body);
        break;
    case MSG_LAUNCH:
        if (!daemon->exiting)
            local_job_launch(daemon, &message->body);
        break;
    case MSG_SIGNAL:
    case MSG_END:
    case MSG_FORGET:
    case MSG_CREDIT:
    case MSG_INPUT:
        obey_about_job(daemon, message);
        break;
    case MSG_ROLL_CALL:
        roll_answer(daemon, &message->body);
        break;
    case MSG_REPLY:
        ticket_redeem(&daemon->tickets, &message->body);
        break;
    case MSG_GONE:
        forget_subtree(daemon, unpack_u32(&message->body));
        break;
    case MSG_EXIT:
        take_exit(daemon, &message->body);
        break;
    case MSG_ADDRESS:
    case MSG_RELAY:
        if (!daemon->exiting && exchange_init(daemon, &(problem_t){0}))
            dataplane_handle(daemon->plane, message);
        break;
    case MSG_INVITATION:
        launcher_pass_on(daemon->launcher, message->frame);
        break;
    default:
        if (daemon->hooks.for_head)
            daemon->hooks.for_head(daemon->hooks.context, message);
    }
}

static void on_child_arrived(void *context, uint32_t child, link_t *link)
{
    daemon_t *daemon = context;
    router_attach(daemon->router, child, link);
}

static void on_launch_failed(void *context, uint32_t child, const problem_t *problem)
{
    daemon_report_lost(context, child, problem);
}

static void on_invitation(void *context, bytes_t *invitation)
{
    daemon_t *daemon = context;
    packer_t message = {0};
    pack_raw(&message, invitation->data, invitation->size);
    router_send(daemon->router, DAEMON_HEAD, &message);
}

/* SIGKILL may follow at once, so the files go first. The daemon stays a little
 * longer, to deliver what its ranks say as they end. */
static void on_termination(void *context, int number)
{
    daemon_t *daemon = context;
    if (daemon->hooks.terminated)
        daemon->hooks.terminated(daemon->hooks.context, number);
    if (daemon->hooks.terminated || daemon->exiting || daemon->dismissal.status)
        return;
    problem_set(&daemon->dismissal,
                daemon->fleet->style == PLM_CENTRAL ? STATUS_SIGNAL_BASE + number : STATUS_RUNTIME,
                "the daemon on %s was told to stop, with %s", daemon_name(daemon),
                signal_name(number));
    pmi_remove_files();
    local_jobs_fail(daemon, &daemon->dismissal);
    start_exit_clock(daemon, (ending_t){.manner = END_WITH_TERM});
    daemon_tidy_soon(daemon);
}

static void on_scheduler_signal(void *context, int number)
{
    daemon_t *daemon = context;
    daemon->scheduler_sent_term |= number == SIGTERM;
    for (local_job_t *job = daemon->jobs; job; job = job->hh.next)
        local_job_note_warning(job, number);
    packer_t message = message_begin(MSG_SIGNALLED);
    pack_u32(&message, (uint32_t) number);
    router_send(daemon->router, DAEMON_HEAD, &message);
}

static void deliver_signal(void *context, uint32_t id, int number)
{
    daemon_t *daemon = context;
    for (local_job_t *job = daemon->jobs; job; job = job->hh.next)
        if (id == 0 || id == job->id)
            local_job_signal(job, number);
}

static void watch_signals(daemon_t *daemon)
{
    static const signals_handlers_t handlers = {on_scheduler_signal, deliver_signal,
                                                on_termination};
    const scheduler_t *scheduler = scheduler_named(daemon->fleet->scheduler);
    bool is_central = scheduler && daemon->fleet->style == PLM_CENTRAL;
    daemon->signals =
        signals_create(scheduler, is_central && daemon->self != DAEMON_HEAD, &handlers, daemon);
    children_init(on_child_gone, daemon);
    if (is_central) {
        daemon->suspension_query = state_query_create(scheduler, on_suspension_answer, daemon);
        daemon->orphan_query = state_query_create(scheduler, on_orphan_answer, daemon);
    }
}

static void report_for_duty(daemon_t *daemon, link_t *parent)
{
    router_attach(daemon->router, tree_parent(daemon->fleet->tree, daemon->self), parent);
    log_set_sink(send_notice, daemon);
    desk_open(daemon);
    if (daemon->self == daemon->fleet->launch_daemon)
        daemon->stdin_listener = stdin_listen(&daemon->fleet->id);
    problem_t problem;
    if (!component_find("grpcomm", daemon->fleet->grpcomm, &problem)) {
        problem_set(&problem, STATUS_RUNTIME, "on %s %s", daemon_name(daemon), problem.text);
        daemon_report_lost(daemon, DAEMON_ALL, &problem);
        return;
    }
    packer_t message = message_begin(MSG_UP);
    router_send(daemon->router, DAEMON_HEAD, &message);
}

daemon_t *daemon_create(fleet_t *fleet, uint32_t self, link_t *parent, const strv_t *env,
                        const daemon_hooks_t *hooks)
{
    static const router_handlers_t router_handlers = {on_message, lose_neighbour, on_silent};
    static const launcher_handlers_t launcher_handlers = {on_child_arrived, on_launch_failed,
                                                          on_invitation, on_child_gone};
    daemon_t *daemon = NEW(daemon_t);
    *daemon = (daemon_t){.fleet = fleet,
                         .self = self,
                         .env = env,
                         .hooks = *hooks,
                         .router = router_create(fleet->tree, self,
                                                 param_seconds("errmgr_heartbeat_timeout"),
                                                 &router_handlers, daemon),
                         .launcher = launcher_create(fleet, self, env, &launcher_handlers, daemon),
                         .exit_deadline = watch_timer(on_exit_deadline, daemon),
                         .tidier = watch_timer(tidy, daemon)};
    watch_signals(daemon);
    services_init(daemon);
    if (parent)
        report_for_duty(daemon, parent);
    return daemon;
}
