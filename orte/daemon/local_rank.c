/* Starting a job's ranks on this host, and judging how each ends. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/daemon/state.h"
#include "orte/odls/environment.h"
#include "orte/odls/shortcuts.h"

enum {
    FORKS_PER_TURN = 16, /* so that heartbeats and output go on */
    FILES_PER_RANK = 4,  /* stdout, stderr, PMI-1 and PMIx */
    FILES_PER_TRIPWIRE = 2,
    FILES_FOR_THE_DAEMON = 64,
    FILES_PER_CHILD_DAEMON = 6,
};

static void judge(const local_rank_t *rank)
{
    local_job_t *job = rank->job;
    const job_options_t *options = &job->job->options;
    const char *host = daemon_name(job->daemon), *how = describe_wait_status(rank->wait_status);
    if (WIFSIGNALED(rank->wait_status)) {
        int number = WTERMSIG(rank->wait_status);
        sigset_t requests = signals_catchable(false);
        local_job_fail(job,
                       number == SIGABRT || number == SIGPIPE ? FAILURE_OTHER
                       : sigismember(&requests, number) && job->daemon->fleet->scheduler
                           ? FAILURE_EXIT
                           : FAILURE_CRASH,
                       STATUS_SIGNAL_BASE + number, "rank %u on %s %s%s", rank->rank, host, how,
                       number == SIGKILL ? ", not by us; was the host out of memory?" : "");
    } else if (WEXITSTATUS(rank->wait_status) != 0) {
        local_job_fail(job, options->keep_going && !rank->in_mpi ? FAILURE_TOLERATED : FAILURE_EXIT,
                       WEXITSTATUS(rank->wait_status), "rank %u on %s %s", rank->rank, host, how);
    } else if (rank->in_mpi && !options->loose) {
        local_job_fail(job, FAILURE_EXIT, STATUS_UNFINISHED,
                       "rank %u on %s %s without calling MPI_Finalize", rank->rank, host, how);
    }
}

static void on_exited(void *context, int wait_status)
{
    local_rank_t *rank = context;
    local_job_t *job = rank->job;
    pmi_rank_exited(job->daemon->pmi, (proc_t){job->id, rank->rank});
    rank->ended = true;
    rank->wait_status = wait_status;
    if (!rank->excused)
        judge(rank);
    job->running--;
    local_job_review(job);
    if (!job->done)
        local_job_report(job, PROGRESS_LEFT);
    if (job->running > 0 && job->job->options.frees_slots_early) {
        packer_t message = message_for_job(MSG_RANK_ENDED, job->id);
        pack_u32(&message, rank->rank);
        router_send(job->daemon->router, DAEMON_HEAD, &message);
    }
}

static rank_setting_t setting_of(const local_job_t *job)
{
    const daemon_t *daemon = job->daemon;
    return (rank_setting_t){job->job,
                            daemon->self,
                            daemon->fleet,
                            daemon->self == DAEMON_HEAD ? &job->bequeathed_env : daemon->env,
                            &daemon->gpus,
                            job->crowded,
                            job->first_node_rank};
}

/* mpirun's own folder need not exist on every host. */
static const char *choose_wdir(const daemon_t *daemon, const program_t *program)
{
    if (program->wdir && (program->wdir_given || access(program->wdir, X_OK) == 0))
        return program->wdir;
    const char *home = env_get(daemon->env, "HOME");
    home = home && access(home, X_OK) == 0 ? home : "/";
    if (program->wdir)
        log_notice("there is no %s, so ranks start in %s; -wdir chooses another folder",
                   program->wdir, home);
    return home;
}

static const strv_t *program_env(local_job_t *job, uint32_t number)
{
    strv_t *env = &job->program_envs[number];
    if (env->count > 0)
        return env;
    const program_t *program = &job->job->programs[number];
    const char *wdir = choose_wdir(job->daemon, program);
    rank_setting_t setting = setting_of(job);
    *env = environment_for_program(&setting, program, wdir);
    linkage_t linkage = linkage_read(program->argv.items[0], wdir, env);
    job->expects_pmix |=
        linkage_needs(&linkage, OPEN_MPI_SONAME) || linkage_needs(&linkage, "libpmix.so.2");
    if (job->job->options.shortcuts)
        shortcuts_apply(&linkage, wdir, env);
    linkage_clear(&linkage);
    return env;
}

static bool open_descriptors(local_job_t *job, uint32_t rank, strv_t *env, int fds[PROCESS_FDS])
{
    if (job_reads_stdin(job->job, rank)) {
        fds[STDIN_FILENO] = job_inherits_stdin(job->job, rank)
                                ? fcntl(job->bequeathed_input, F_DUPFD_CLOEXEC, 0)
                                : feed_open(job->feed);
        if (fds[STDIN_FILENO] < 0)
            return false;
    }
    if ((fds[STDOUT_FILENO] = sources_open(job->sources, rank, STREAM_STDOUT)) < 0)
        return false;
    fds[STDERR_FILENO] = job->job->options.merge_stderr
                             ? fcntl(fds[STDOUT_FILENO], F_DUPFD_CLOEXEC, 0)
                             : sources_open(job->sources, rank, STREAM_STDERR);
    return fds[STDERR_FILENO] >= 0 &&
           (fds[PMI1_FD] = pmi_prepare_rank(job->daemon->pmi, job->job, rank, env)) >= 0;
}

static uint32_t ranks_on_host(const daemon_t *daemon)
{
    uint32_t count = 0;
    for (const local_job_t *job = daemon->jobs; job; job = job->hh.next)
        count += job->done ? 0 : job->count;
    return count;
}

static size_t files_needed(const daemon_t *daemon, size_t per_rank)
{
    return FILES_FOR_THE_DAEMON + FILES_PER_CHILD_DAEMON * router_child_links(daemon->router) +
           per_rank * ranks_on_host(daemon);
}

static void report_binding(const local_job_t *job, uint32_t rank)
{
    const char *cpus = map_cpus(&job->job->map, rank), *gpus = map_gpus(&job->job->map, rank);
    char *line = xasprintf("rank %u on %s is %s%s%s%s\n", rank, daemon_name(job->daemon),
                           *cpus ? "bound to cpus " : "not bound: it may use all cpus", cpus,
                           *gpus ? ", with GPUs " : "", gpus);
    sources_insert(job->sources, rank, line);
    free(line);
}

static bool start_rank(local_job_t *job, local_rank_t *rank)
{
    uint32_t number = job->job->map.program[rank->rank];
    rank_setting_t setting = setting_of(job);
    strv_t env = {0};
    strv_extend(&env, program_env(job, number)->items);
    environment_add_rank(&setting, (uint32_t) (rank - job->ranks), &env);
    process_spec_t spec = {&job->job->programs[number],
                           env_get(&env, "PWD"),
                           &env,
                           map_cpus(&job->job->map, rank->rank),
                           {-1, -1, -1, -1},
                           job->job->options.umask,
                           files_needed(job->daemon, FILES_PER_RANK + FILES_PER_TRIPWIRE + 1) <=
                               children_file_limit()};
    if (job->job->options.report_bindings)
        report_binding(job, rank->rank);
    problem_t problem;
    rank->started_at = loop_now();
    if (open_descriptors(job, rank->rank, &env, spec.fds))
        rank->process = process_start(&spec, on_exited, rank, &problem);
    else
        problem_set(&problem, STATUS_RUNTIME, "cannot be started: %s", child_error_text(errno));
    if (!rank->process)
        local_job_fail(job, FAILURE_START, problem.status, "rank %u on %s %s", rank->rank,
                       daemon_name(job->daemon), problem.text);
    for (size_t i = 0; i < PROCESS_FDS; i++)
        fd_close(&spec.fds[i]);
    strv_clear(&env);
    return rank->process != NULL;
}

static void start_some(void *context)
{
    local_job_t *job = context;
    for (int i = 0; i < FORKS_PER_TURN && job->forked < job->count;
         i++, job->forked++, job->running++)
        if (!start_rank(job, &job->ranks[job->forked]))
            return;
    if (job->forked < job->count) {
        timer_set(job->forker, 0);
        return;
    }
    feed_start(job->feed);
    job->times.at[TIME_STARTED] = loop_now() - job->launched_at;
    if (job->job->parent.job)
        local_job_report(job, PROGRESS_STARTED);
    if (job->expects_pmix)
        pmi_expect_clients(job->daemon->pmi, job->id);
}

/* The topology is read only if the answer depends on it. */
bool local_ranks_crowd_host(daemon_t *daemon)
{
    uint32_t ranks = ranks_on_host(daemon);
    uint32_t cores = ranks < 2 ? 1 : hardware_count_cores_quickly();
    if (cores > 0)
        return ranks > cores;
    daemon->topology = daemon->topology ? daemon->topology : topology_of_this_host(false);
    return daemon->topology && ranks > daemon->topology->counts[LEVEL_CORE];
}

void local_ranks_start(local_job_t *job)
{
    daemon_t *daemon = job->daemon;
    job->forker = watch_timer(start_some, job);
    job->program_envs = NEW_ARRAY(strv_t, job->job->program_count);

    size_t needed = files_needed(daemon, FILES_PER_RANK);
    if (needed <= children_file_limit())
        start_some(job);
    else
        local_job_fail(job, FAILURE_START, STATUS_RUNTIME,
                       "%u rank%s on %s need%s %zu open files, but the hard limit there is %zu; "
                       "raise it (ulimit -Hn), or use more hosts",
                       job->count, plural(job->count), daemon_name(daemon),
                       job->count == 1 ? "s" : "", needed, children_file_limit());
}
