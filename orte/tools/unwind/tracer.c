/* PTRACE_SEIZE sends no SIGSTOP, so the kernel lets a process go on as soon as its tracer has gone,
 * however that came about. The tracer is a thread that ends after each batch. */
#include "orte/tools/unwind/tracer.h"

#include <errno.h>
#include <pthread.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "opal/sys/files.h"
#include "orte/odls/watchers.h"
#include "orte/tools/unwind/system_call.h"

enum { POLL_MICROSECONDS = 200, MOST_POLLS = 5000 };

typedef struct {
    trace_t *traces;
    size_t count;
    int *pending_signals; /* that each was about to get as it stopped */
    int polls_left;
} batch_t;

static const char *find_obstacle(proc_status_t status)
{
    return !status.state || status.state == 'Z' ? "it has ended"
           : status.state == 'D' ? "it is in disk wait (state D), where it cannot be stopped"
           : status.tracer       ? "it is in a debugger already"
                                 : NULL;
}

static char *describe_refusal(int error)
{
    return xasprintf("ptrace is refused (%s); see kernel.yama.ptrace_scope", strerror(error));
}

/* All that can be done before the thread is stopped. */
static void prepare(trace_t *trace)
{
    for (int i = 0;
         i < MOST_POLLS && trace->manner != TRACE_IF_UNTRACED && watchers_dismiss(trace->pid); i++)
        usleep(POLL_MICROSECONDS);
    proc_status_t status = proc_status_read(trace->pid);
    replace_text(&trace->reason, find_obstacle(status));
    trace->was_stopped = status.state == 'T';
    trace->count = 0;
    if (trace->reason || trace->modules.dwfl)
        return;
    int error = modules_report(&trace->modules, trace->pid);
    if (!error && !(error = dwfl_linux_proc_attach(trace->modules.dwfl, trace->pid, true)))
        return;
    trace->reason =
        error == EACCES || error == EPERM
            ? describe_refusal(error)
            : xasprintf("it cannot be unwound: %s", error > 0 ? strerror(error) : dwfl_errmsg(-1));
    modules_clear(&trace->modules);
    trace->modules = (modules_t){0};
}

static void interrupt(trace_t *trace)
{
    trace->was_spared = !trace->reason && !trace->was_stopped && trace->manner != TRACE_ALWAYS &&
                        system_call_of(trace->pid).is_fragile;
    if (trace->was_spared)
        trace->reason = xstrdup("it is in a system call that a stop could cut short");
    if (trace->reason)
        return;
    if (ptrace(PTRACE_SEIZE, trace->pid, 0, 0) == 0)
        ptrace(PTRACE_INTERRUPT, trace->pid, 0, 0);
    else
        trace->reason = describe_refusal(errno);
}

static void await_stop(batch_t *batch, size_t index)
{
    trace_t *trace = &batch->traces[index];
    int status = 0;
    pid_t waited;
    while ((waited = waitpid(trace->pid, &status, WNOHANG | __WALL)) == 0 &&
           batch->polls_left-- > 0)
        usleep(POLL_MICROSECONDS);
    if (waited == 0)
        trace->reason = xstrdup("it did not stop; it may be in disk wait (state D)");
    else if (!WIFSTOPPED(status))
        trace->reason = xstrdup("it has ended");
    else if (status >> 16 == 0)
        batch->pending_signals[index] = WSTOPSIG(status);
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

static void unwind(trace_t *trace)
{
    dwfl_getthread_frames(trace->modules.dwfl, trace->pid, note_frame, trace);
    if (trace->count == 0)
        trace->reason = xasprintf("it cannot be unwound: %s", dwfl_errmsg(-1));
}

static void *trace_batch(void *context)
{
    batch_t *batch = context;
    for (size_t i = 0; i < batch->count; i++)
        prepare(&batch->traces[i]);
    for (size_t i = 0; i < batch->count; i++)
        interrupt(&batch->traces[i]);
    for (size_t i = 0; i < batch->count; i++) {
        if (!batch->traces[i].reason)
            await_stop(batch, i);
        if (!batch->traces[i].reason && batch->traces[i].modules.dwfl)
            unwind(&batch->traces[i]);
    }
    for (size_t i = 0; i < batch->count; i++)
        ptrace(PTRACE_DETACH, batch->traces[i].pid, 0, (long) batch->pending_signals[i]);
    return NULL;
}

void tracer_init(void)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    unsetenv("DEBUGINFOD_URLS"); /* a rank must not wait for a download */
}

void traces_take(trace_t *traces, size_t count)
{
    batch_t batch = {.traces = traces,
                     .count = count,
                     .pending_signals = NEW_ARRAY(int, count),
                     .polls_left = MOST_POLLS};
    pthread_t thread;
    if (pthread_create(&thread, NULL, trace_batch, &batch) != 0)
        out_of_memory();
    pthread_join(thread, NULL);
    free(batch.pending_signals);
}
