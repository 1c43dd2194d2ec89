/* Runs rollcall-watch on this host's ranks of one job. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "opal/sys/files.h"
#include "opal/util/text.h"
#include "orte/daemon/parts.h"
#include "orte/features/hangs/hangs.h"
#include "orte/hooks/hooks.h"
#include "orte/odls/watchers.h"

/* Beyond the watch and the longest sleep that it may wait for. A watch that takes longer is stuck,
 * and may be holding a rank. */
#define SLACK_SECONDS 120.0

typedef struct {
    local_job_t *job;
    pid_t pid; /* of the watch under way, or 0 */
    int output;
    findings_of_host_t
        findings; /* the ranks that it was given, and then those that have no process */
    size_t watched_count;
    double earliest_end;
    watch_t *deadline;
} watcher_t;

/* Never with SIGKILL, which could leave a breakpoint behind. */
static void stop(void *state)
{
    watcher_t *watcher = state;
    if (watcher->pid > 0) {
        child_watch(watcher->pid, NULL, NULL);
        kill(watcher->pid, SIGTERM);
    }
    watcher->pid = 0;
    timer_cancel(watcher->deadline);
    fd_close(&watcher->output);
    free(watcher->findings.items);
    watcher->findings = (findings_of_host_t){0};
}

/* A finding stays FINDING_UNREADABLE unless the watch has given one. */
static void answer(void *state)
{
    watcher_t *watcher = state;
    overlay_tell_head(local_job_needs(watcher->job)->overlay,
                      &(message_t){.type = MSG_WATCHED,
                                   .job = local_job_description(watcher->job)->id,
                                   .payload = &watcher->findings});
    stop(watcher);
}

static double now(const watcher_t *watcher)
{
    return loop_now(overlay_loop(local_job_needs(watcher->job)->overlay));
}

/* A watch that has failed has seen nothing, and says so only when its time is up. */
static void on_exit_of_watch(void *context, int wait_status)
{
    watcher_t *watcher = context;
    watcher->pid = 0;
    char *output = file_read(phrase_of("/proc/self/fd/%d", watcher->output).text, NULL);
    strv_t lines = strv_split(output ? output : "", "\n");
    bool has_failed = wait_status != 0 && wait_status != W_EXITCODE(0, SIGTERM);
    if (lines.count == 0 && !has_failed)
        watcher->findings.count = 0;
    for (size_t i = 0; lines.count == watcher->watched_count && i < lines.count; i++) {
        uint32_t finding;
        if (parse_count(lines.items[i], FINDING_WAITS, FINDINGS - 1, &finding))
            watcher->findings.items[i].finding = finding;
    }
    strv_clear(&lines);
    free(output);
    timer_set(watcher->deadline, has_failed ? MAX(watcher->earliest_end - now(watcher), 0) : 0);
}

/* Adds the pids of the ranks that are running, or with NULL finds the ranks that have yet to. */
static void add_ranks(watcher_t *watcher, strv_t *argv)
{
    const roster_t *roster = &local_job_description(watcher->job)->roster;
    uint32_t self = overlay_self(local_job_needs(watcher->job)->overlay);
    for (uint32_t i = 0; i < roster_count(roster, self); i++) {
        rank_report_t rank = local_job_describe_rank(watcher->job, roster_ranks(roster, self)[i]);
        if (rank.state == RANK_ENDED || !rank.pid != !argv)
            continue;
        *APPEND(watcher->findings.items, watcher->findings.count) = (rank_finding_t){
            .rank = rank.proc.rank, .finding = argv ? FINDING_UNREADABLE : FINDING_NOT_STARTED};
        if (argv)
            strv_addf(argv, "%u", rank.pid);
    }
}

static void start(watcher_t *watcher, double seconds)
{
    strv_t argv = {0};
    strv_take(&argv, installed_path(ROLLCALL_PLUGIN_FOLDER "/" WATCHER_NAME));
    strv_addf(&argv, "%g", seconds);
    add_ranks(watcher, &argv);
    watcher->watched_count = watcher->findings.count;
    add_ranks(watcher, NULL);
    watcher->earliest_end = now(watcher) + seconds;
    watcher->output = memfd_create("findings", MFD_CLOEXEC);
    watcher->pid = watcher->watched_count > 0 && watcher->output >= 0
                       ? child_spawn(argv.items, NULL, (int[]){-1, watcher->output, -1})
                       : 0;
    if (watcher->pid > 0)
        child_watch(watcher->pid, on_exit_of_watch, watcher);
    timer_set(watcher->deadline, watcher->pid > 0 ? 2 * seconds + SLACK_SECONDS : seconds);
    strv_clear(&argv);
}

static void on_watch(void *context, message_t *message)
{
    watcher_t *watcher = context;
    const watch_order_t *order = message->payload;
    stop(watcher);
    watcher->findings.number = order->number;
    if (order->seconds > 0 && !local_job_is_done(watcher->job))
        start(watcher, order->seconds);
}

/* An order goes to all daemons, but only a job that has ranks here has a watcher to take it. */
static void pass_to_job(void *context, message_t *message)
{
    local_job_t *job = job_table_find(((daemon_parts_t *) context)->jobs, message->job);
    if (job)
        dispatch(local_job_dispatcher(job), message);
}

static void *listen_for_orders(daemon_parts_t *daemon)
{
    static const handler_t messages[] = {{MSG_WATCH, pass_to_job}, {0}};
    overlay_listen(daemon->overlay, messages, daemon);
    return NULL;
}

static void *create(local_job_t *job)
{
    static const handler_t messages[] = {{MSG_WATCH, on_watch}, {0}};
    if (!features_find(&local_job_description(job)->features, &hangs_feature))
        return NULL;
    watcher_t *watcher = NEW(watcher_t);
    *watcher = (watcher_t){
        .job = job,
        .output = -1,
        .deadline = watch_timer(overlay_loop(local_job_needs(job)->overlay), answer, watcher)};
    dispatcher_add(local_job_dispatcher(job), messages, watcher);
    return watcher;
}

static void destroy(void *state)
{
    watcher_t *watcher = state;
    stop(watcher);
    watch_destroy(watcher->deadline);
    free(watcher);
}

DAEMON_HOOKS(hangs, .create = listen_for_orders,
             .job = {.create = create, .destroy = destroy, .ending = stop, .done = stop})
