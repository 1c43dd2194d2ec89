/* Joins odls/, iof/ and pmi/ for one job. Its programs are prepared first, away from the loop, and
 * then each rank gets its descriptors and its process. Whatever may be stuck is a blocking call
 * with its own data, so the tasks can be destroyed at any point. */
#include "orte/platform/tasks.h"

#include "opal/sys/files.h"
#include "opal/util/text.h"
#include "orte/hooks/hooks.h"
#include "orte/iof/feed.h"
#include "orte/iof/sources.h"
#include "orte/libraries/containers.h"
#include "orte/libraries/segments.h"
#include "orte/odls/deaths.h"

#include "orte/odls/descendants.h"
#include "orte/odls/environment.h"
#include "orte/odls/leftovers.h"
#include "orte/odls/limits.h"

#include "orte/odls/process.h"
#include "orte/odls/strays.h"
#include "orte/odls/term_handlers.h"
#include "orte/platform/host.h"
#include "orte/platform/programs.h"

#include <errno.h>
#include <fcntl.h>

#include <sys/wait.h>
#include <unistd.h>

enum {
    FILES_PER_RANK = 4, /* stdout, stderr, PMI-1 and PMIx */
    FILES_TO_DIE_WITH_DAEMON = 2,
    FILES_FOR_THE_DAEMON = 64,
    FILES_LEFT_FREE = 16, /* for the jobs that are running, and for `rollcall ps` */
    FILES_PER_CHILD_DAEMON = 6,
};

typedef struct {
    tasks_t *all;
    uint32_t rank;
    process_t *process;
    bool had_our_kill;
    const char *oom_words;
} task_t;

static oom_ledger_t oom_ledger; /* the kernel counts for the whole daemon */

struct tasks {
    platform_t *platform;
    pmi_t *pmi;
    const job_t *job;
    const features_t *features;
    const tasks_handlers_t *handlers;
    void *context;
    host_share_t share;
    rank_setting_t setting;
    task_t *items;
    uint32_t count;
    local_facts_t facts;
    local_program_t *programs;
    size_t unprepared; /* of those */
    int thread_error;
    watch_t *ready;
    strv_t warnings;
    bool die_with_daemon;
    watch_t *oom_sampler;
    sources_t *sources;
    feed_t *feed;
    strays_t strays;
    pids_t term_handlers;
    strv_t segments;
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

static void sample_oom_kills(void *context)
{
    const tasks_t *tasks = context;
    oom_sample(&oom_ledger, oom_kills_count, monotonic_seconds());
    timer_set(tasks->oom_sampler, OOM_SAMPLE_SECONDS / 2.0);
}

tasks_t *tasks_create(platform_t *platform, pmi_t *pmi, const job_t *job, local_facts_t facts,
                      const features_t *features, const tasks_handlers_t *handlers, void *context)
{
    tasks_t *tasks = NEW(tasks_t);
    *tasks = (tasks_t){.platform = platform,
                       .pmi = pmi,
                       .job = job,
                       .features = features,
                       .handlers = handlers,
                       .context = context,
                       .share = platform_admit_job(platform, job),
                       .facts = facts,
                       .oom_sampler = watch_timer(platform_loop(platform), sample_oom_kills, tasks),
                       .earlier_kills = {.in_cgroup = UINT64_MAX, .on_host = UINT64_MAX}};
    overlay_t *overlay = tasks->share.overlay;
    uint32_t self = overlay_self(overlay);
    tasks->setting = (rank_setting_t){
        .job = job,
        .self = self,
        .fleet = overlay_fleet(overlay),
        .inherited = &tasks->share.env,
        .gpus = tasks->share.gpus,
        .first_node_rank = job_first_node_rank(job, roster_position(&job->roster, self))};
    tasks->count = roster_count(&job->roster, self);
    tasks->items = NEW_ARRAY(task_t, tasks->count);
    for (uint32_t i = 0; i < tasks->count; i++)
        tasks->items[i] = (task_t){.all = tasks, .rank = roster_ranks(&job->roster, self)[i]};
    tasks->programs = NEW_ARRAY(local_program_t, job->program_count);
    tasks->sources = sources_create(overlay, job, handlers->output_closed, context);
    tasks->feed = feed_create(overlay, job->id);
    tasks->limits = limits_for_ranks(&job->options, &tasks->warnings);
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
    sources_destroy(tasks->sources);
    feed_destroy(tasks->feed);
    watch_destroy(tasks->oom_sampler);
    strv_clear(&tasks->warnings);
    strays_clear(&tasks->strays);
    free(tasks->term_handlers.items);
    platform_release_job(tasks->platform, tasks->job, &tasks->share);
    free(tasks->programs);
    free(tasks->items);
    free(tasks->marker);
    free(tasks);
}

/* Ranks of other jobs may not have connected yet, so their descriptors are reckoned, not counted.
 */
static size_t files_needed(const tasks_t *tasks, size_t per_rank)
{
    uint32_t children = tree_child_count(tree_of(tasks->setting.fleet), tasks->setting.self);
    return FILES_FOR_THE_DAEMON + FILES_PER_CHILD_DAEMON * children +
           per_rank * platform_rank_count(tasks->platform);
}

static bool has_files(const tasks_t *tasks, size_t per_rank)
{
    return files_needed(tasks, per_rank) <= children_file_limit() &&
           fds_are_free(FILES_LEFT_FREE + per_rank * tasks->count);
}

bool tasks_check_host(tasks_t *tasks, problem_t *problem)
{
    size_t needed = files_needed(tasks, FILES_PER_RANK);
    for (size_t i = 0; i < tasks->features->count; i++) {
        const job_hooks_t *hooks = tasks->features->items[i].type;
        if (hooks->check && !hooks->check(tasks->features->items[i].data, problem))
            return false;
    }
    if (needed > children_file_limit())
        return fail_with(problem, STATUS_RUNTIME,
                         "%u rank%s on %s need%s %zu open files, but the hard limit there is %zu; "
                         "raise it (ulimit -Hn), or use more hosts",
                         tasks->count, plural(tasks->count), host_name(tasks),
                         tasks->count == 1 ? "s" : "", needed, children_file_limit());
    tasks->die_with_daemon = has_files(tasks, FILES_PER_RANK + FILES_TO_DIE_WITH_DAEMON + 1);
    bool fits = tasks->die_with_daemon || has_files(tasks, FILES_PER_RANK);
    return (fits && !tasks->thread_error) ||
           fail_with(problem, STATUS_RUNTIME, "cannot start ranks on %s: %s", host_name(tasks),
                     child_error_text(fits ? tasks->thread_error : EMFILE));
}

static void on_prepared(void *context, int error)
{
    tasks_t *tasks = context;
    const job_t *job = tasks->job;
    tasks->thread_error = error ? error : tasks->thread_error;
    for (size_t i = 0; i < tasks->warnings.count; i++)
        tasks->handlers->warn(tasks->context, tasks->warnings.items[i]);
    strv_clear(&tasks->warnings);
    if (--tasks->unprepared > 0)
        return;
    bool may_use_pmix = false, lacks_ulfm = false;
    for (size_t i = 0; i < job->program_count; i++) {
        may_use_pmix |= tasks->programs[i].may_use_pmix;
        lacks_ulfm |= tasks->programs[i].lacks_ulfm;
    }
    if (lacks_ulfm)
        overlay_tell_head(
            tasks->share.overlay,
            &(message_t){.type = MSG_PROGRESS, .job = job->id, .progress = PROGRESS_LACKS_ULFM});
    if (may_use_pmix && job_shares_store(job))
        pmi_open_store(tasks->pmi, job->id, tasks->ready);
    else
        watch_trigger(tasks->ready);
}

/* This function counts as one of the unprepared, so the count cannot reach 0 while it runs. */
void tasks_prepare(tasks_t *tasks, watch_t *ready)
{
    program_needs_t needs = {.loop = platform_loop(tasks->platform),
                             .setting = &tasks->setting,
                             .features = tasks->features,
                             .home = tasks->share.home,
                             .is_crowded = tasks->facts.crowded,
                             .warnings = &tasks->warnings,
                             .prepared = on_prepared,
                             .context = tasks};
    tasks->ready = ready;
    tasks->unprepared = 1;
    for (uint32_t i = 0; i < tasks->count; i++) {
        uint32_t number = tasks->job->map.program[tasks->items[i].rank];
        if (tasks->programs[number].env.count == 0) {
            tasks->unprepared++;
            local_program_prepare(&tasks->programs[number], &tasks->job->programs[number], &needs);
        }
    }
    on_prepared(tasks, 0);
}

const char *tasks_stuck_path(const tasks_t *tasks, double seconds)
{
    const char *path = NULL;
    for (size_t i = 0; !path && i < tasks->job->program_count; i++)
        path = call_stuck_path(tasks->programs[i].call, seconds);
    for (uint32_t i = 0; !path && i < tasks->count; i++)
        path = process_stuck_path(tasks->items[i].process, seconds);
    return path;
}

/* Output that neither the console nor a file wants does not leave the host. */
static int open_stdout(const tasks_t *tasks, uint32_t rank)
{
    const job_t *job = tasks->job;
    return job_shows_stdout(job, rank) || job->options.has_stdout_files
               ? sources_open(tasks->sources, rank, STREAM_STDOUT,
                              tasks->programs[job->map.program[rank]].has_terminal)
               : open("/dev/null", O_WRONLY | O_CLOEXEC);
}

/* A rank whose stdout is not shown keeps a stderr of its own, which the head merges. */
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
    if ((fds[STDOUT_FILENO] = open_stdout(tasks, rank)) < 0)
        return false;
    fds[STDERR_FILENO] = job->options.merge_stderr && job_shows_stdout(job, rank)
                             ? fcntl(fds[STDOUT_FILENO], F_DUPFD_CLOEXEC, 0)
                             : sources_open(tasks->sources, rank, STREAM_STDERR, false);
    const local_program_t *program = &tasks->programs[job->map.program[rank]];
    if (fds[STDERR_FILENO] < 0 ||
        !pmi_prepare_rank(tasks->pmi, job, rank, program->is_mpich, env, &fds[PMI1_FD]))
        return false;
    if (program->is_in_container && !job->options.pmi.gds)
        container_avoid_fragile_store(env);
    return true;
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

static void on_started(void *context, const problem_t *problem)
{
    const task_t *task = context;
    tasks_t *tasks = task->all;
    tasks->handlers->started(tasks->context, (uint32_t) (task - tasks->items), problem);
}

/* A wrapper script passes the SIGKILL of its program on as a status. */
static bool died_of_sigkill(int wait_status)
{
    return WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) == SIGKILL
                                    : WEXITSTATUS(wait_status) == STATUS_SIGNAL_BASE + SIGKILL;
}

/* A death claims its kill even if nobody will ask, so that no other death is blamed on it. */
static void on_exited(void *context, int wait_status)
{
    task_t *task = context;
    tasks_t *tasks = task->all;
    if (died_of_sigkill(wait_status) && !task->had_our_kill)
        task->oom_words = oom_claim(&oom_ledger, tasks->earlier_kills, oom_kills_count());
    pmi_rank_exited(tasks->pmi, (proc_t){.job = tasks->job->id, .rank = task->rank});
    tasks->handlers->exited(tasks->context, (uint32_t) (task - tasks->items), wait_status);
}

bool tasks_start(tasks_t *tasks, uint32_t index, problem_t *problem)
{
    static const process_handlers_t handlers = {.started = on_started, .exited = on_exited};
    const job_t *job = tasks->job;
    task_t *task = &tasks->items[index];
    uint32_t number = job->map.program[task->rank];
    strv_t env = {0};
    strv_extend(&env, tasks->programs[number].env.items);
    environment_add_rank(&tasks->setting, index, &env);
    RUN_HOOK(*tasks->features, job_hooks_t, set_environment, index, &env);
    process_spec_t spec = {.argv = &tasks->programs[number].program.argv,
                           .env = &env,
                           .cpus = map_cpus(&job->map, task->rank),
                           .membind = job->options.params.hwloc_membind,
                           .fds = {-1, -1, -1, -1},
                           .namespaces = NO_NAMESPACES,
                           .umask = job->options.umask,
                           .limits = tasks->limits,
                           .dies_with_daemon = tasks->die_with_daemon};
    RUN_HOOK(*tasks->features, job_hooks_t, choose_namespaces, &spec.namespaces);
    if (job->options.report_bindings)
        report_binding(tasks, task->rank);
    if (open_descriptors(tasks, task->rank, &env, spec.fds))
        task->process =
            process_start(platform_loop(tasks->platform), &spec, &handlers, task, problem);
    else
        problem_set(problem, STATUS_RUNTIME, "cannot be started: %s", child_error_text(errno));
    fd_close_later(&spec.fds[STDIN_FILENO]);
    for (size_t i = 0; i < PROCESS_FDS; i++)
        fd_close(&spec.fds[i]);
    strv_clear(&env);
    return task->process != NULL;
}

void tasks_note_all_started(tasks_t *tasks)
{
    tasks->earlier_kills = oom_kills_count();
    timer_set(tasks->oom_sampler, OOM_SAMPLE_SECONDS / 2.0);
    feed_start(tasks->feed);
    bool expects_pmix = false;
    for (size_t i = 0; i < tasks->job->program_count; i++)
        expects_pmix |= tasks->programs[i].expects_pmix;
    if (expects_pmix)
        pmi_expect_clients(tasks->pmi, tasks->job->id);
}

const char *tasks_clearing(const tasks_t *tasks, uint32_t index)
{
    return tasks->programs[tasks->job->map.program[tasks->items[index].rank]].clearing;
}

uint32_t tasks_pid(const tasks_t *tasks, uint32_t index)
{
    return (uint32_t) process_pid(tasks->items[index].process);
}

bool tasks_signal(tasks_t *tasks, uint32_t index, int number)
{
    task_t *task = &tasks->items[index];
    bool lives = process_signal(task->process, number);
    task->had_our_kill |= lives && number == SIGKILL;
    return lives;
}

bool tasks_group_lives(const tasks_t *tasks, uint32_t index)
{
    return process_group_lives(tasks->items[index].process);
}

/* The MPI program may run under a wrapper script. */
void tasks_note_segments(tasks_t *tasks, uint32_t index)
{
    size_t count;
    pid_t *pids = descendants_list(process_pid(tasks->items[index].process), &count);
    for (size_t i = 0; i < count; i++)
        segments_note(pids[i], &tasks->segments);
    free(pids);
}

void tasks_spare_group(tasks_t *tasks, uint32_t index)
{
    *APPEND(tasks->strays.warned_groups, tasks->strays.warned_group_count) =
        process_pid(tasks->items[index].process);
}

const struct rusage *tasks_usage(const tasks_t *tasks, uint32_t index)
{
    return process_usage(tasks->items[index].process);
}

const char *tasks_explain_death(const tasks_t *tasks, uint32_t index, int wait_status)
{
    const task_t *task = &tasks->items[index];
    if (WIFSIGNALED(wait_status) && WCOREDUMP(wait_status))
        return process_core(task->process);
    if (WIFSIGNALED(wait_status) && signal_is_fault(WTERMSIG(wait_status)))
        return tasks->limits.core == 0 ? "no core was dumped (ulimit -c is 0)"
                                       : "no core was dumped";
    return task->oom_words;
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
