#include "orte/platform/tasks.h"

#include "opal/util/files.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/iof/feed.h"
#include "orte/iof/sources.h"
#include "orte/odls/deaths.h"
#include "orte/odls/debuggers.h"
#include "orte/odls/environment.h"
#include "orte/odls/leftovers.h"
#include "orte/odls/limits.h"
#include "orte/odls/preloaded.h"
#include "orte/odls/process.h"
#include "orte/odls/segments.h"
#include "orte/odls/strays.h"
#include "orte/odls/term_handlers.h"
#include "orte/platform/host.h"
#include "orte/platform/programs.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/time.h>
#include <unistd.h>

enum {
    FILES_PER_RANK = 4, /* stdout, stderr, PMI-1 and PMIx */
    FILES_TO_DIE_WITH_DAEMON = 2,
    FILES_FOR_THE_DAEMON = 64,
    FILES_PER_CHILD_DAEMON = 6,
};

typedef struct {
    tasks_t *all;
    uint32_t rank;
    process_t *process;
} task_t;

struct tasks {
    platform_t *platform;
    pmi_t *pmi;
    const job_t *job;
    const tasks_handlers_t *handlers;
    void *context;
    host_share_t share;
    rank_setting_t setting;
    task_t *items;
    uint32_t count;
    local_facts_t facts;
    local_program_t *programs;
    bool expects_pmix, may_use_pmix;
    sources_t *sources;
    feed_t *feed;
    strays_t strays;
    pids_t term_handlers;
    strv_t segments;
    debuggers_t *debuggers;
    soft_limits_t limits;
    oom_kills_t earlier_kills; /* counted when all have started */
    char *marker;              /* the variable by which its strays are known */
};

static const char *host_name(const tasks_t *tasks)
{
    return fleet_name(tasks->setting.fleet, tasks->setting.self);
}

static const char *nspace_of(const tasks_t *tasks)
{
    return strchr(tasks->marker, '=') + 1;
}

tasks_t *tasks_create(platform_t *platform, pmi_t *pmi, const job_t *job, local_facts_t facts,
                      const tasks_handlers_t *handlers, void *context)
{
    tasks_t *tasks = NEW(tasks_t);
    *tasks = (tasks_t){platform,
                       pmi,
                       job,
                       handlers,
                       context,
                       .share = platform_admit_job(platform, job),
                       .facts = facts,
                       .earlier_kills = {UINT64_MAX, UINT64_MAX}};
    overlay_t *overlay = tasks->share.overlay;
    uint32_t self = overlay_self(overlay);
    tasks->setting =
        (rank_setting_t){job,
                         self,
                         overlay_fleet(overlay),
                         &tasks->share.env,
                         tasks->share.gpus,
                         job_first_node_rank(job, roster_position(&job->roster, self))};
    tasks->count = roster_count(&job->roster, self);
    tasks->items = NEW_ARRAY(task_t, tasks->count);
    for (uint32_t i = 0; i < tasks->count; i++)
        tasks->items[i] = (task_t){.all = tasks, .rank = roster_ranks(&job->roster, self)[i]};
    tasks->programs = NEW_ARRAY(local_program_t, job->program_count);
    tasks->sources = sources_create(overlay, job, handlers->output_closed, context);
    tasks->feed = feed_create(overlay, job->id);
    tasks->debuggers = debuggers_create(overlay, job->id, &tasks->share.env);
    tasks->limits = limits_for_ranks(&job->options);
    tasks->marker =
        xasprintf("PMIX_NAMESPACE=" NSPACE_FORMAT, overlay_fleet(overlay)->id.text, job->id);
    leftovers_note_job(nspace_of(tasks), host_name(tasks));
    return tasks;
}

void tasks_destroy(tasks_t *tasks, bool unfinalized)
{
    if (unfinalized)
        segments_note_by_name(nspace_of(tasks), &tasks->segments);
    segments_remove(&tasks->segments);
    leftovers_forget_job(nspace_of(tasks));
    for (uint32_t i = 0; i < tasks->count; i++)
        process_destroy(tasks->items[i].process);
    for (size_t i = 0; i < tasks->job->program_count; i++)
        local_program_clear(&tasks->programs[i]);
    debuggers_destroy(tasks->debuggers);
    sources_destroy(tasks->sources);
    feed_destroy(tasks->feed);
    strays_clear(&tasks->strays);
    free(tasks->term_handlers.items);
    platform_release_job(tasks->platform, tasks->job, &tasks->share);
    free(tasks->programs);
    free(tasks->items);
    free(tasks->marker);
    free(tasks);
}

static size_t files_needed(const tasks_t *tasks, size_t per_rank)
{
    uint32_t children = tree_child_count(tree_of(tasks->setting.fleet), tasks->setting.self);
    return FILES_FOR_THE_DAEMON + FILES_PER_CHILD_DAEMON * children +
           per_rank * platform_rank_count(tasks->platform);
}

bool tasks_check_host(const tasks_t *tasks, problem_t *problem)
{
    size_t needed = files_needed(tasks, FILES_PER_RANK);
    const char *failure = preloaded_failure(tasks->job->numbering.session);
    if (failure) /* a spawned job may be the first to use this host's copies */
        return fail_with(problem, STATUS_RUNTIME, "cannot preload to %s: %s", host_name(tasks),
                         failure);
    return needed <= children_file_limit() ||
           fail_with(problem, STATUS_RUNTIME,
                     "%u rank%s on %s need%s %zu open files, but the hard limit there is %zu; "
                     "raise it (ulimit -Hn), or use more hosts",
                     tasks->count, plural(tasks->count), host_name(tasks),
                     tasks->count == 1 ? "s" : "", needed, children_file_limit());
}

static void prepare_program(tasks_t *tasks, uint32_t number)
{
    const job_t *job = tasks->job;
    local_program_t *local = &tasks->programs[number];
    *local = local_program_prepare(&job->programs[number], &tasks->setting, tasks->share.home,
                                   tasks->facts.crowded);
    tasks->expects_pmix |= local->expects_pmix;
    tasks->may_use_pmix |= local->may_use_pmix;
    if (local->lacks_ulfm)
        overlay_tell_head(tasks->share.overlay,
                          &(message_t){MSG_PROGRESS, job->id, .progress = PROGRESS_LACKS_ULFM});
}

bool tasks_prepare(tasks_t *tasks, watch_t *ready)
{
    const job_t *job = tasks->job;
    for (uint32_t i = 0; i < tasks->count; i++) {
        uint32_t number = job->map.program[tasks->items[i].rank];
        if (tasks->programs[number].env.count == 0)
            prepare_program(tasks, number);
    }
    bool needs_store = tasks->may_use_pmix && job_shares_store(job);
    if (needs_store)
        pmi_open_store(tasks->pmi, job->id, ready);
    return !needs_store;
}

static bool open_descriptors(tasks_t *tasks, uint32_t rank, strv_t *env, int fds[PROCESS_FDS])
{
    const job_t *job = tasks->job;
    if (job_reads_stdin(job, rank)) {
        fds[STDIN_FILENO] = job_inherits_stdin(job, rank)
                                ? fcntl(tasks->share.input, F_DUPFD_CLOEXEC, 0)
                                : feed_open(tasks->feed);
        if (fds[STDIN_FILENO] < 0)
            return false;
    }
    if ((fds[STDOUT_FILENO] = sources_open(tasks->sources, rank, STREAM_STDOUT,
                                           tasks->programs[job->map.program[rank]].has_terminal)) <
        0)
        return false;
    fds[STDERR_FILENO] = job->options.merge_stderr
                             ? fcntl(fds[STDOUT_FILENO], F_DUPFD_CLOEXEC, 0)
                             : sources_open(tasks->sources, rank, STREAM_STDERR, false);
    return fds[STDERR_FILENO] >= 0 && pmi_prepare_rank(tasks->pmi, job, rank, env, &fds[PMI1_FD]);
}

static void report_binding(const tasks_t *tasks, uint32_t rank)
{
    const map_t *map = &tasks->job->map;
    const char *cpus = map_cpus(map, rank), *gpus = map_gpus(map, rank);
    char *line = xasprintf("rank %u on %s is %s%s%s%s%s%s\n", rank, host_name(tasks),
                           *cpus ? "bound to cpus " : "not bound: it may use all cpus", cpus,
                           *gpus ? ", with GPUs " : "", gpus, *cpus ? "" : ", as ",
                           *cpus ? "" : unbound_reason(map->unbound[rank]));
    sources_insert(tasks->sources, rank, line);
    free(line);
}

static void on_exited(void *context, int wait_status)
{
    const task_t *task = context;
    tasks_t *tasks = task->all;
    pmi_rank_exited(tasks->pmi, (proc_t){tasks->job->id, task->rank});
    tasks->handlers->exited(tasks->context, (uint32_t) (task - tasks->items), wait_status);
}

bool tasks_start(tasks_t *tasks, uint32_t index, problem_t *problem)
{
    const job_t *job = tasks->job;
    task_t *task = &tasks->items[index];
    uint32_t number = job->map.program[task->rank];
    strv_t env = {0};
    strv_extend(&env, tasks->programs[number].env.items);
    environment_add_rank(&tasks->setting, index, &env);
    size_t files = files_needed(tasks, FILES_PER_RANK + FILES_TO_DIE_WITH_DAEMON + 1);
    process_spec_t spec = {&tasks->programs[number].program,
                           env_get(&env, "PWD"),
                           &env,
                           map_cpus(&job->map, task->rank),
                           job->options.membind,
                           {-1, -1, -1, -1},
                           job->options.umask,
                           tasks->limits,
                           files <= children_file_limit()};
    if (job->options.report_bindings)
        report_binding(tasks, task->rank);
    if (open_descriptors(tasks, task->rank, &env, spec.fds))
        task->process =
            process_start(platform_loop(tasks->platform), &spec, on_exited, task, problem);
    else
        problem_set(problem, STATUS_RUNTIME, "cannot be started: %s", child_error_text(errno));
    for (size_t i = 0; i < PROCESS_FDS; i++)
        fd_close(&spec.fds[i]);
    strv_clear(&env);
    if (job->options.is_held)
        process_signal(task->process, SIGSTOP);
    return task->process != NULL;
}

void tasks_note_all_started(tasks_t *tasks)
{
    tasks->earlier_kills = oom_kills_count();
    feed_start(tasks->feed);
    if (tasks->expects_pmix)
        pmi_expect_clients(tasks->pmi, tasks->job->id);
}

uint32_t tasks_pid(const tasks_t *tasks, uint32_t index)
{
    return (uint32_t) process_pid(tasks->items[index].process);
}

bool tasks_signal(tasks_t *tasks, uint32_t index, int number)
{
    return process_signal(tasks->items[index].process, number);
}

bool tasks_group_lives(const tasks_t *tasks, uint32_t index)
{
    return process_group_lives(tasks->items[index].process);
}

void tasks_note_segments(tasks_t *tasks, uint32_t index)
{
    segments_note(process_pid(tasks->items[index].process), &tasks->segments);
}

void tasks_spare_group(tasks_t *tasks, uint32_t index)
{
    *APPEND(tasks->strays.warned_groups, tasks->strays.warned_group_count) =
        process_pid(tasks->items[index].process);
}

account_t tasks_account(const tasks_t *tasks, uint32_t index)
{
    const struct rusage *usage = process_usage(tasks->items[index].process);
    struct timeval cpu;
    timeradd(&usage->ru_utime, &usage->ru_stime, &cpu);
    return (account_t){.cpu_seconds = (double) cpu.tv_sec + (double) cpu.tv_usec / 1e6,
                       .max_rss_kb = (uint64_t) usage->ru_maxrss};
}

static const char *wdir_of(const tasks_t *tasks, const task_t *task)
{
    return env_get(&tasks->programs[tasks->job->map.program[task->rank]].env, "PWD");
}

char *tasks_explain_death(const tasks_t *tasks, uint32_t index, int wait_status)
{
    const task_t *task = &tasks->items[index];
    return death_explain(&(death_t){process_pid(task->process), wait_status, wdir_of(tasks, task),
                                    tasks->limits.core, tasks->earlier_kills});
}

void tasks_debug(tasks_t *tasks, const message_t *order)
{
    if (order->type != MSG_ATTACH)
        debuggers_take_keys(tasks->debuggers, order);
    for (const task_t *task = tasks->items;
         order->type == MSG_ATTACH && task < tasks->items + tasks->count; task++)
        if (task->rank == order->attach.rank)
            debuggers_start(tasks->debuggers, order, process_pid(task->process),
                            wdir_of(tasks, task));
}

void tasks_end_debuggers(tasks_t *tasks)
{
    debuggers_end(tasks->debuggers);
}

/* The ranks' own, and those of the strays that have had SIGTERM. The caller frees the items. */
static pids_t list_groups(const tasks_t *tasks)
{
    pids_t groups = {0};
    for (uint32_t i = 0; i < tasks->count && tasks->items[i].process; i++)
        *APPEND(groups.items, groups.count) = process_pid(tasks->items[i].process);
    for (size_t i = 0; i < tasks->strays.warned_count; i++)
        *APPEND(groups.items, groups.count) = tasks->strays.warned[i];
    return groups;
}

void tasks_note_term_handlers(tasks_t *tasks, bool is_too_late)
{
    pids_t groups = list_groups(tasks);
    free(tasks->term_handlers.items);
    tasks->term_handlers = term_handlers_find(groups, is_too_late);
    free(groups.items);
}

bool tasks_are_handling_term(const tasks_t *tasks)
{
    pids_t groups = list_groups(tasks);
    bool any = term_handlers_remain(groups, tasks->term_handlers);
    free(groups.items);
    return any;
}

void tasks_reap(tasks_t *tasks)
{
    children_reap();
}

/* A stray that has dropped the job's variables is swept up with the last job on the host. */
size_t tasks_signal_strays(tasks_t *tasks, int number)
{
    tasks->strays.marker =
        platform_rank_count(tasks->platform) > tasks->count ? tasks->marker : NULL;
    return strays_signal(&tasks->strays, number);
}

void tasks_feed(tasks_t *tasks, span_t chunk)
{
    feed_write(tasks->feed, chunk);
}

void tasks_insert_output(tasks_t *tasks, uint32_t rank, const char *text)
{
    sources_insert(tasks->sources, rank, text);
}

void tasks_grant_output(tasks_t *tasks, size_t credit)
{
    sources_grant(tasks->sources, credit);
}

void tasks_abandon_output(tasks_t *tasks)
{
    sources_abandon(tasks->sources);
}

bool tasks_drain_output(tasks_t *tasks)
{
    sources_drain(tasks->sources);
    return sources_are_closed(tasks->sources);
}
