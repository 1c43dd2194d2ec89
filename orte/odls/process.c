/* A rank's process is made by vfork on a thread of the pool, and enters its folder and calls exec
 * while the loop goes on. The end of that call and the reaping of the child can come in either
 * order; `review` waits for both, so its owner always hears `started` first and `exited` second.
 *
 * Until exec, the child shares the daemon's memory. Before Linux 5.16 a core dump kills all who
 * share it, so signals that dump core are kept for the program. A child that even SIGKILL cannot
 * wake is reported as dead, which is safe: the signal stays pending, so the child will never run
 * the program. */
#include "orte/odls/process.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "opal/util/text.h"
#include "orte/hardware/topology.h"
#include "orte/odls/deaths.h"
#include "orte/odls/memory.h"

/* How long a killed child, and the search for a core, may be stuck. */
#define KILL_PATIENCE 0.5
#define CORE_PATIENCE 2.0

struct process {
    loop_t *loop;
    pid_t pid;
    call_t *start;      /* NULL once the child has called exec, or has failed to */
    problem_t *failure; /* or NULL */
    char *wdir, *core;
    call_t *core_search;
    sigset_t deferred;
    bool reaped;
    int wait_status;
    struct rusage usage;
    int death_pipe[2];
    const process_handlers_t *handlers;
    void *context;
};

typedef struct {
    cpu_set_t *set;
    size_t size;
} affinity_t;

static affinity_t make_affinity(const char *list)
{
    hwloc_cpuset_t cpus = *list ? cpuset_from_text(list) : NULL;
    if (!cpus)
        return (affinity_t){0};
    size_t size = CPU_ALLOC_SIZE((size_t) hwloc_bitmap_last(cpus) + 1);
    affinity_t affinity = {xcalloc(1, size), size};
    for (int cpu = -1; (cpu = hwloc_bitmap_next(cpus, cpu)) >= 0;)
        CPU_SET_S((size_t) cpu, size, affinity.set);
    hwloc_bitmap_free(cpus);
    return affinity;
}

/* All that the child reads, and what it leaves there if it cannot become the program. */
typedef struct {
    strv_t argv, env;
    char *membind;
    int fds[PROCESS_FDS];
    namespaces_t namespaces;
    uint32_t umask;
    soft_limits_t limits;
    affinity_t affinity;
    memory_policy_t memory;
    pid_t parent;
    enum { NOT_FAILED, AT_NAMESPACES, AT_WDIR, AT_BINDING, AT_MEMORY, AT_EXEC } failed;
    int error;
} start_t;

static void set_soft_limit(int resource, uint64_t value)
{
    struct rlimit limit;
    getrlimit(resource, &limit);
    limit.rlim_cur = value;
    setrlimit(resource, &limit);
}

static void become_rank(void *data)
{
    start_t *start = data;
    const char *wdir = env_get(&start->env, "PWD");
    if (!namespaces_enter(start->namespaces)) {
        start->failed = AT_NAMESPACES;
        start->error = errno;
        return;
    }
    child_prepare(start->fds, PROCESS_FDS, start->parent, SIGKILL);
    prctl(PR_SET_PTRACER, start->parent); /* so that our helpers may take its stack */
    umask(start->umask);
    set_soft_limit(RLIMIT_CORE, start->limits.core);
    set_soft_limit(RLIMIT_STACK, start->limits.stack);
    call_note_path(wdir);
    if (chdir(wdir) != 0) {
        start->failed = AT_WDIR;
    } else if (start->affinity.set &&
               sched_setaffinity(0, start->affinity.size, start->affinity.set) != 0) {
        start->failed = AT_BINDING;
    } else if (!memory_adopt_policy(&start->memory)) {
        start->failed = AT_MEMORY;
    } else {
        errno = child_exec(start->argv.items, start->env.items, env_get(&start->env, "PATH"), true);
        start->failed = AT_EXEC;
    }
    start->error = errno;
}

static void release_start(void *data)
{
    start_t *start = data;
    strv_clear(&start->argv);
    strv_clear(&start->env);
    free(start->membind);
    free(start->affinity.set);
    free(start);
}

static void explain(const start_t *start, problem_t *problem)
{
    const char *name = start->argv.items[0], *why = child_error_text(start->error);
    bool is_missing = start->error == ENOENT || start->error == ENOTDIR;
    if (start->failed == AT_NAMESPACES)
        problem_set(problem, STATUS_RUNTIME, "cannot enter its job's namespaces: %s", why);
    else if (start->failed == AT_WDIR)
        problem_set(problem, STATUS_REFUSED, "cannot enter %s: %s; check -wdir",
                    env_get(&start->env, "PWD"), why);
    else if (start->failed == AT_BINDING)
        problem_set(problem, STATUS_RUNTIME, "cannot be bound to its cpus: %s; try --bind-to none",
                    why);
    else if (start->failed == AT_MEMORY)
        problem_set(problem, STATUS_RUNTIME, "cannot have --membind %s: %s; leave that out",
                    start->membind, why);
    else if (start->error == MISSING_INTERPRETER)
        problem_set(problem, STATUS_NOT_EXECUTABLE,
                    "cannot run %s: its interpreter is missing; check its #! line", name);
    else if (is_missing && name[strcspn(name, "=/")] == '=')
        problem_set(problem, STATUS_NOT_FOUND, "cannot find %s; to set a variable, pass -x %s",
                    name, name);
    else if (is_missing && !strchr(name, '/'))
        problem_set(problem, STATUS_NOT_FOUND,
                    "cannot find %s on its PATH; install it on that host, or give its full path",
                    name);
    else
        problem_set(problem, is_missing ? STATUS_NOT_FOUND : STATUS_NOT_EXECUTABLE,
                    "cannot run %s: %s", name, why);
}

static void announce_end(void *context)
{
    const process_t *process = context;
    if (process->failure)
        process->handlers->started(process->context, process->failure);
    else
        process->handlers->exited(process->context, process->wait_status);
}

typedef struct {
    pid_t pid;
    char *wdir, *words;
} core_search_t;

static void search_for_core(void *data)
{
    core_search_t *search = data;
    search->words = core_locate(search->pid, search->wdir);
}

static void release_search(void *data)
{
    core_search_t *search = data;
    free(search->wdir);
    free(search->words);
    free(search);
}

static void end_search(void *context, const char *stuck_path)
{
    process_t *process = context;
    process->core_search = NULL;
    loop_post(process->loop, announce_end, process);
}

static void on_core_found(void *context, void *search)
{
    ((process_t *) context)->core = xstrdup(((core_search_t *) search)->words);
    end_search(context, NULL);
}

static void review(process_t *process)
{
    static const call_type_t type = {
        .work = search_for_core, .done = on_core_found, .release = release_search};
    if (!process->reaped || process->start)
        return;
    if (WIFSIGNALED(process->wait_status) && WCOREDUMP(process->wait_status)) {
        core_search_t search = {.pid = process->pid, .wdir = xstrdup(process->wdir)};
        process->core_search =
            call_start(process->loop, &type, xmemdup(&search, sizeof search), process);
    }
    if (process->core_search)
        call_limit(process->core_search, CORE_PATIENCE, end_search);
    else
        end_search(process, NULL);
}

static void on_reaped(void *context, int wait_status)
{
    process_t *process = context;
    process->reaped = true;
    process->wait_status = wait_status;
    process->usage = *child_usage();
    review(process);
}

static void on_started(void *context, void *data)
{
    process_t *process = context;
    const start_t *start = data;
    process->start = NULL;
    review(process);
    if (start->failed != NOT_FAILED) {
        explain(start, process->failure = NEW(problem_t));
        return;
    }
    for (int number = 1; number < NSIG; number++)
        if (sigismember(&process->deferred, number) == 1)
            process_signal(process, number);
    process->handlers->started(process->context, NULL);
}

static void let_go(void *context, const char *path)
{
    process_t *process = context;
    if (!process->reaped) {
        child_signal(process->pid, SIGKILL);
        child_watch(process->pid, NULL, NULL);
        process->reaped = true;
        process->wait_status = SIGKILL;
    }
    on_started(process, &(start_t){0});
}

/* The parent-death signal reaches only the rank itself. But when one end of a pipe closes, the
 * kernel signals the owner of the other. With both ends here and the rank's group as their owner,
 * the death of this process, however sudden, kills that whole group. */
static void tie_group_to_daemon(process_t *process)
{
    if (pipe2(process->death_pipe, O_CLOEXEC) != 0)
        return;
    for (int i = 0; i < 2; i++) {
        fcntl(process->death_pipe[i], F_SETOWN, -process->pid);
        fcntl(process->death_pipe[i], F_SETSIG, SIGKILL);
        fcntl(process->death_pipe[i], F_SETFL, O_ASYNC);
    }
}

static start_t *copy_spec(const process_spec_t *spec, const memory_policy_t *memory)
{
    start_t *start = NEW(start_t);
    *start = (start_t){.namespaces = spec->namespaces,
                       .umask = spec->umask,
                       .limits = spec->limits,
                       .affinity = make_affinity(spec->cpus),
                       .memory = *memory,
                       .parent = getpid()};
    strv_extend(&start->argv, spec->argv->items);
    strv_extend(&start->env, spec->env->items);
    replace_text(&start->membind, spec->membind);
    memcpy(start->fds, spec->fds, sizeof start->fds);
    return start;
}

process_t *process_start(loop_t *loop, const process_spec_t *spec,
                         const process_handlers_t *handlers, void *context, problem_t *problem)
{
    static const call_type_t type = {
        .work = become_rank, .done = on_started, .release = release_start};
    memory_policy_t memory = {0};
    if (!memory_choose_policy(spec->membind, spec->cpus, &memory, problem))
        return NULL;
    process_t *process = NEW(process_t);
    *process =
        (process_t){.loop = loop, .death_pipe = {-1, -1}, .handlers = handlers, .context = context};
    process->start =
        child_start_call(loop, &type, copy_spec(spec, &memory), process, &process->pid);
    if (!process->start) {
        problem_set(problem, STATUS_RUNTIME, "cannot be started: %s", child_error_text(errno));
        free(process);
        return NULL;
    }
    process->wdir = xstrdup(env_get(spec->env, "PWD"));
    if (spec->dies_with_daemon)
        tie_group_to_daemon(process);
    child_watch(process->pid, on_reaped, process);
    return process;
}

void process_destroy(process_t *process)
{
    if (!process)
        return;
    call_abandon(process->start);
    call_abandon(process->core_search);
    if (!process->reaped)
        child_watch(process->pid, NULL, NULL);
    fd_close(&process->death_pipe[0]);
    fd_close(&process->death_pipe[1]);
    free(process->failure);
    free(process->wdir);
    free(process->core);
    free(process);
}

const char *process_stuck_path(const process_t *process, double seconds)
{
    return process ? call_stuck_path(process->start, seconds) : NULL;
}

pid_t process_pid(const process_t *process)
{
    return process->pid;
}

const struct rusage *process_usage(const process_t *process)
{
    return &process->usage;
}

const char *process_core(const process_t *process)
{
    return process->core ? process->core : "its core was dumped";
}

bool process_group_lives(const process_t *process)
{
    return process && kill(-process->pid, 0) == 0;
}

bool process_signal(process_t *process, int number)
{
    if (!process || process->reaped)
        return false;
    /* A crashing rank's sockets close before it can be reaped, so its peers may abort and have the
     * job ended first. If it counted as alive then, its crash would pass for our doing. */
    if (number == 0 && !process->start && death_is_under_way(process->pid))
        return false;
    if (process->start && (number == SIGTERM || number == SIGKILL))
        call_limit(process->start, KILL_PATIENCE, let_go);
    if (process->start && (signal_is_fault(number) || number == SIGQUIT || number == SIGXCPU))
        sigaddset(&process->deferred, number);
    else
        child_signal(process->pid, number);
    return true;
}
