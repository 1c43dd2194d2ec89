#include "orte/odls/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "opal/util/text.h"
#include "orte/hardware/topology.h"
#include "orte/odls/memory.h"

/* What a child that cannot become the program tells its parent. */
typedef struct {
    enum { NO_ERROR, AT_WDIR, AT_BINDING, AT_EXEC, AT_INTERPRETER } stage;
    int error;
} error_report_t;

struct process {
    loop_t *loop;
    pid_t pid;
    bool reaped;
    int wait_status;
    struct rusage usage;
    int death_pipe[2];
    child_exit_fn *exited;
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

/* Like a shell, this runs a script without a #! line with sh. */
static error_report_t try_exec(const char *path, const process_spec_t *spec)
{
    execvpe(path, spec->program->argv.items, spec->env->items);
    int error = errno;
    return (error_report_t){error == ENOENT && access(path, F_OK) == 0 ? AT_INTERPRETER : AT_EXEC,
                            error};
}

/* A bare name is looked for on the rank's own PATH, and then in its folder. */
static error_report_t exec_program(const process_spec_t *spec)
{
    const char *name = spec->program->argv.items[0], *folders = env_get(spec->env, "PATH");
    if (strchr(name, '/'))
        return try_exec(name, spec);
    error_report_t worst = {AT_EXEC, ENOENT};
    for (folders = folders ? folders : "/usr/bin:/bin"; folders && *name;) {
        char path[PATH_MAX];
        int length = (int) strcspn(folders, ":");
        snprintf(path, sizeof path, "%.*s/%s", length ? length : 1, length ? folders : ".", name);
        folders = !*folders ? NULL : folders + length + (folders[length] == ':');
        error_report_t error_report = try_exec(path, spec);
        if (access(path, F_OK) == 0)
            worst = error_report;
    }
    return worst;
}

typedef struct {
    const process_spec_t *spec;
    affinity_t affinity;
    pid_t parent;
    error_report_t error_report;
} start_t;

static void set_soft_limit(int resource, uint64_t value)
{
    struct rlimit limit;
    getrlimit(resource, &limit);
    limit.rlim_cur = value;
    setrlimit(resource, &limit);
}

static void become_rank(void *context)
{
    start_t *start = context;
    const process_spec_t *spec = start->spec;
    child_prepare(spec->fds, PROCESS_FDS, start->parent, SIGKILL);
    prctl(PR_SET_PTRACER, start->parent); /* so that our helpers may take its stack */
    umask(spec->umask);
    set_soft_limit(RLIMIT_CORE, spec->limits.core);
    set_soft_limit(RLIMIT_STACK, spec->limits.stack);
    if (chdir(spec->wdir) != 0)
        start->error_report = (error_report_t){AT_WDIR, errno};
    else if (start->affinity.set &&
             sched_setaffinity(0, start->affinity.size, start->affinity.set) != 0)
        start->error_report = (error_report_t){AT_BINDING, errno};
    else
        start->error_report = exec_program(spec);
}

static void explain(const program_t *program, error_report_t error_report, problem_t *problem)
{
    const char *name = program->argv.items[0], *why = strerror(error_report.error);
    bool is_missing = error_report.error == ENOENT || error_report.error == ENOTDIR;
    if (error_report.stage == AT_WDIR)
        problem_set(problem, STATUS_REFUSED, "cannot enter %s: %s; check -wdir", program->wdir,
                    why);
    else if (error_report.stage == AT_BINDING)
        problem_set(problem, STATUS_RUNTIME, "cannot be bound to its cpus: %s; try --bind-to none",
                    why);
    else if (error_report.stage == AT_INTERPRETER)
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

static void announce_exit(void *context)
{
    process_t *process = context;
    process->exited(process->context, process->wait_status);
}

static void on_reaped(void *context, int wait_status)
{
    process_t *process = context;
    process->reaped = true;
    process->wait_status = wait_status;
    process->usage = *child_usage();
    loop_post(process->loop, announce_exit, process);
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

process_t *process_start(loop_t *loop, const process_spec_t *spec, child_exit_fn *exited,
                         void *context, problem_t *problem)
{
    start_t start = {spec, make_affinity(spec->cpus), getpid(), {NO_ERROR, 0}};
    pid_t pid = -1;
    if (memory_enter_policy(spec->membind, spec->cpus, problem) &&
        (pid = child_start(become_rank, &start)) < 0)
        problem_set(problem, STATUS_RUNTIME, "cannot be started: %s", child_error_text(errno));
    memory_leave_policy();
    free(start.affinity.set);
    if (start.error_report.stage != NO_ERROR) {
        explain(spec->program, start.error_report, problem);
        waitpid(pid, NULL, 0);
    }
    if (pid < 0 || start.error_report.stage != NO_ERROR)
        return NULL;
    process_t *process = NEW(process_t);
    *process = (process_t){
        .loop = loop, .pid = pid, .death_pipe = {-1, -1}, .exited = exited, .context = context};
    if (spec->dies_with_daemon)
        tie_group_to_daemon(process);
    child_watch(pid, on_reaped, process);
    return process;
}

void process_destroy(process_t *process)
{
    if (!process)
        return;
    fd_close(&process->death_pipe[0]);
    fd_close(&process->death_pipe[1]);
    free(process);
}

pid_t process_pid(const process_t *process)
{
    return process->pid;
}

const struct rusage *process_usage(const process_t *process)
{
    return &process->usage;
}

bool process_group_lives(const process_t *process)
{
    return process && kill(-process->pid, 0) == 0;
}

bool process_signal(const process_t *process, int number)
{
    if (!process || process->reaped)
        return false;
    child_signal(process->pid, number);
    return true;
}
