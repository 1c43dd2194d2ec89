/* PTRACE_SEIZE sends no SIGSTOP, so the kernel lets the process go on as soon as its tracer has
 * gone, however that came about. The tracer is a thread that ends after each process. */
#include "orte/tools/unwind/tracer.h"

#include <errno.h>
#include <pthread.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "opal/util/files.h"
#include "opal/util/text.h"

enum { POLL_MICROSECONDS = 100, MOST_POLLS = 10000 };

typedef struct {
    pid_t pid;
    trace_t *trace;
    problem_t *problem;
} request_t;

static bool check_status(pid_t pid, problem_t *problem)
{
    char *path = xasprintf("/proc/%d/status", pid), *status = file_read(path, NULL);
    const char *state = status ? strstr(status, "\nState:\t") : NULL,
               *tracer = status ? strstr(status, "\nTracerPid:\t") : NULL;
    char letter = state ? strchr(state, '\t')[1] : 'Z';
    long tracer_pid = tracer ? strtol(strchr(tracer, '\t'), NULL, 10) : 0;
    free(status);
    free(path);
    if (letter == 'Z' || letter == 'X')
        return refuse(problem, "it has ended");
    if (letter == 'D')
        return refuse(problem, "it is in disk wait (state D), where it cannot be stopped");
    return tracer_pid == 0 || refuse(problem, "it is in a debugger already");
}

static int note_frame(Dwfl_Frame *frame, void *context)
{
    trace_t *trace = context;
    Dwarf_Addr address;
    bool is_interrupted;
    if (!dwfl_frame_pc(frame, &address, &is_interrupted))
        return DWARF_CB_ABORT;
    trace->addresses[trace->count++] = address - !is_interrupted;
    return trace->count < MOST_FRAMES ? DWARF_CB_OK : DWARF_CB_ABORT;
}

static bool stop(pid_t pid, int *wait_status, problem_t *problem)
{
    if (ptrace(PTRACE_SEIZE, pid, 0, 0) != 0)
        return refuse(problem, "ptrace is refused (%s); see kernel.yama.ptrace_scope",
                      strerror(errno));
    ptrace(PTRACE_INTERRUPT, pid, 0, 0);
    for (int i = 0; i < MOST_POLLS; i++) {
        if (waitpid(pid, wait_status, WNOHANG | __WALL) != 0)
            return WIFSTOPPED(*wait_status) || refuse(problem, "it has ended");
        usleep(POLL_MICROSECONDS);
    }
    return refuse(problem, "it did not stop; it may be in disk wait (state D)");
}

static void *trace_in_thread(void *context)
{
    const request_t *request = context;
    int wait_status = 0;
    if (!stop(request->pid, &wait_status, request->problem))
        return NULL;
    dwfl_getthread_frames(request->trace->modules, request->pid, note_frame, request->trace);
    bool was_getting_signal = wait_status >> 16 == 0;
    ptrace(PTRACE_DETACH, request->pid, 0, (long) (was_getting_signal ? WSTOPSIG(wait_status) : 0));
    if (request->trace->count == 0)
        problem_set(request->problem, STATUS_RUNTIME, "it cannot be unwound: %s", dwfl_errmsg(-1));
    return NULL;
}

bool trace_take(pid_t pid, trace_t *trace, problem_t *problem)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_linux_proc_find_elf,
                                             .find_debuginfo = dwfl_standard_find_debuginfo};
    *trace = (trace_t){0};
    if (!check_status(pid, problem))
        return false;
    trace->modules = dwfl_begin(&callbacks);
    int error = dwfl_linux_proc_report(trace->modules, pid);
    dwfl_report_end(trace->modules, NULL, NULL);
    if (error || (error = dwfl_linux_proc_attach(trace->modules, pid, true)))
        return refuse(problem, "its memory map cannot be read: %s",
                      error > 0 ? strerror(error) : dwfl_errmsg(-1));
    pthread_t thread;
    request_t request = {pid, trace, problem};
    if ((error = pthread_create(&thread, NULL, trace_in_thread, &request)))
        return refuse(problem, "no thread can be started: %s", strerror(error));
    pthread_join(thread, NULL);
    return trace->count > 0;
}
