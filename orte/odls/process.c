#include "orte/odls/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "opal/util/text.h"
#include "orte/hardware/topology.h"

/* What a child that cannot become the program tells its parent. */
typedef struct {
    enum { AT_WDIR, AT_BINDING, AT_EXEC, AT_INTERPRETER } stage;
    int error;
} mishap_t;

struct process {
    pid_t pid;
    bool reaped;
    int wait_status;
    const program_t *program;
    int report; /* closed by a successful exec */
    watch_t *reported;
    int tripwire[2];
    const process_handlers_t *handlers;
    void *context;
};

typedef struct {
    cpu_set_t *set;
    size_t size;
} affinity_t;

static affinity_t make_affinity(const char *list)
{
    hwloc_cpuset_t cpus = cpuset_from_text(list);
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
static mishap_t try_exec(const char *path, const process_spec_t *spec)
{
    execvpe(path, spec->program->argv.items, spec->env->items);
    int error = errno;
    return (mishap_t){error == ENOENT && access(path, F_OK) == 0 ? AT_INTERPRETER : AT_EXEC, error};
}

/* A bare name is looked for on the rank's own PATH, and then in its folder. */
static mishap_t exec_program(const process_spec_t *spec)
{
    const char *name = spec->program->argv.items[0], *folders = env_get(spec->env, "PATH");
    if (strchr(name, '/'))
        return try_exec(name, spec);
    mishap_t worst = {AT_EXEC, ENOENT};
    for (folders = folders ? folders : "/usr/bin:/bin"; folders && *name;) {
        char path[PATH_MAX];
        int length = (int) strcspn(folders, ":");
        snprintf(path, sizeof path, "%.*s/%s", length ? length : 1, length ? folders : ".", name);
        folders = !*folders ? NULL : folders + length + (folders[length] == ':');
        mishap_t mishap = try_exec(path, spec);
        if (access(path, F_OK) == 0)
            worst = mishap;
    }
    return worst;
}

static _Noreturn void become_rank(const process_spec_t *spec, affinity_t affinity, pid_t parent,
                                  int report)
{
    report = fcntl(report, F_DUPFD_CLOEXEC, PROCESS_FDS);
    child_prepare(spec->fds, PROCESS_FDS, parent, SIGKILL);
    prctl(PR_SET_PTRACER, parent); /* so that our gdb may take its stack */
    umask(spec->umask);
    mishap_t mishap;
    if (chdir(spec->wdir) != 0)
        mishap = (mishap_t){AT_WDIR, errno};
    else if (affinity.set && sched_setaffinity(0, affinity.size, affinity.set) != 0)
        mishap = (mishap_t){AT_BINDING, errno};
    else
        mishap = exec_program(spec);
    _exit(write(report, &mishap, sizeof mishap) > 0 ? STATUS_NOT_FOUND : STATUS_RUNTIME);
}

static void explain(const process_t *process, mishap_t mishap, problem_t *problem)
{
    const char *name = process->program->argv.items[0], *why = strerror(mishap.error);
    bool is_missing = mishap.error == ENOENT || mishap.error == ENOTDIR;
    if (mishap.stage == AT_WDIR)
        problem_set(problem, STATUS_REFUSED, "cannot enter %s: %s; check -wdir",
                    process->program->wdir, why);
    else if (mishap.stage == AT_BINDING)
        problem_set(problem, STATUS_RUNTIME, "cannot be bound to its cpus: %s; try --bind-to none",
                    why);
    else if (mishap.stage == AT_INTERPRETER)
        problem_set(problem, STATUS_NOT_EXECUTABLE,
                    "cannot run %s: its interpreter is missing; check its #! line", name);
    else if (is_missing && !strchr(name, '/'))
        problem_set(problem, STATUS_NOT_FOUND,
                    "cannot find %s on that host's PATH; give its full path, or pass -x PATH",
                    name);
    else
        problem_set(problem, is_missing ? STATUS_NOT_FOUND : STATUS_NOT_EXECUTABLE,
                    "cannot run %s: %s", name, why);
}

static void on_report(void *context)
{
    process_t *process = context;
    mishap_t mishap;
    problem_t problem;
    bool failed = read(process->report, &mishap, sizeof mishap) == sizeof mishap;
    watch_destroy(process->reported);
    fd_close(&process->report);
    if (failed)
        explain(process, mishap, &problem);
    process->handlers->started(process->context, failed ? &problem : NULL);
}

static void announce_exit(void *context)
{
    process_t *process = context;
    if (process->report >= 0)
        on_report(process);
    process->handlers->exited(process->context, process->wait_status);
}

static void on_reaped(void *context, int wait_status)
{
    process_t *process = context;
    process->reaped = true;
    process->wait_status = wait_status;
    loop_post(announce_exit, process);
}

/* The parent-death signal reaches only the rank itself. But when one end of a pipe closes, the
 * kernel signals the owner of the other. With both ends here and the rank's group as their owner,
 * the death of this process, however sudden, kills that whole group. */
static void lay_tripwire(process_t *process)
{
    if (pipe2(process->tripwire, O_CLOEXEC) != 0)
        return;
    for (int i = 0; i < 2; i++) {
        fcntl(process->tripwire[i], F_SETOWN, -process->pid);
        fcntl(process->tripwire[i], F_SETSIG, SIGKILL);
        fcntl(process->tripwire[i], F_SETFL, O_ASYNC);
    }
}

process_t *process_start(const process_spec_t *spec, const process_handlers_t *handlers,
                         void *context)
{
    int report[2];
    if (pipe2(report, O_CLOEXEC | O_NONBLOCK) != 0)
        return NULL;
    affinity_t affinity = make_affinity(spec->cpus);
    pid_t parent = getpid(), pid = fork();
    if (pid == 0)
        become_rank(spec, affinity, parent, report[1]);
    free(affinity.set);
    fd_close(&report[1]);
    if (pid < 0) {
        fd_close(&report[0]);
        return NULL;
    }
    process_t *process = NEW(process_t);
    *process = (process_t){.pid = pid,
                           .program = spec->program,
                           .report = report[0],
                           .reported = watch_fd(report[0], EV_READ, on_report, process),
                           .tripwire = {-1, -1},
                           .handlers = handlers,
                           .context = context};
    if (spec->with_tripwire)
        lay_tripwire(process);
    child_watch(pid, on_reaped, process);
    return process;
}

void process_destroy(process_t *process)
{
    if (!process)
        return;
    fd_close(&process->tripwire[0]);
    fd_close(&process->tripwire[1]);
    free(process);
}

pid_t process_pid(const process_t *process)
{
    return process->pid;
}

bool process_signal(const process_t *process, int number)
{
    if (!process || process->reaped)
        return false;
    child_signal(process->pid, number);
    return true;
}
