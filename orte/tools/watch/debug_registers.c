/* A debug register outlives its tracer, and the SIGTRAP of a later hit would kill the rank. So the
 * registers are cleared in a signal handler, which runs even while another thread of ours is stuck
 * on a file, and the daemon ends this program only with SIGTERM. */
#include "orte/tools/watch/debug_registers.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "opal/util/mem.h"

#ifdef __x86_64__
#define HAS_REGISTERS true
#define REGISTER(number) offsetof(struct user, u_debugreg[number])
#else
#define HAS_REGISTERS false
#define REGISTER(number) 0
#endif

/* The registers, and the bit that stands for the first breakpoint in the last two. */
enum { ADDRESS = 0, STATUS = 6, CONTROL = 7, FIRST_BREAKPOINT = 1 };
enum { MOST_THREADS = 4096 };

/* Outside the handlers, these change only while the handlers' signals are blocked. */
static pid_t traced[MOST_THREADS];
static size_t traced_count;
static volatile sig_atomic_t was_hit;
static sigset_t handled;

static bool await_stop(pid_t thread, int *status)
{
    return waitpid(thread, status, __WALL) == thread && WIFSTOPPED(*status);
}

/* The signal that a thread was about to get as it stopped, or 0. */
static long signal_of(int status)
{
    return status >> 16 == 0 ? WSTOPSIG(status) : 0;
}

static bool is_hit(pid_t thread)
{
    return ptrace(PTRACE_PEEKUSER, thread, REGISTER(STATUS), 0) & FIRST_BREAKPOINT;
}

/* For a stopped thread. After a hit its SIGTRAP may still be pending, and must be taken. */
static void release(pid_t thread, int status)
{
    ptrace(PTRACE_POKEUSER, thread, REGISTER(CONTROL), 0);
    bool has_trap = is_hit(thread);
    was_hit |= has_trap;
    while (has_trap && signal_of(status) != SIGTRAP)
        if (ptrace(PTRACE_CONT, thread, 0, signal_of(status)) != 0 || !await_stop(thread, &status))
            return;
    ptrace(PTRACE_DETACH, thread, 0, has_trap ? 0 : signal_of(status));
}

static void release_all(void)
{
    for (size_t i = 0; i < traced_count; i++)
        ptrace(PTRACE_INTERRUPT, traced[i], 0, 0);
    for (int status; traced_count > 0; traced_count--)
        if (await_stop(traced[traced_count - 1], &status))
            release(traced[traced_count - 1], status);
}

static void serve_stops(void)
{
    for (size_t i = traced_count; i-- > 0;) {
        int status = 0;
        if (waitpid(traced[i], &status, WNOHANG | __WALL) == 0)
            continue;
        if (WIFSTOPPED(status) && signal_of(status) && !is_hit(traced[i])) {
            ptrace(PTRACE_CONT, traced[i], 0, signal_of(status));
            continue;
        }
        if (WIFSTOPPED(status))
            release(traced[i], status);
        was_hit = true;
        traced[i] = traced[--traced_count];
    }
}

static bool is_fault(int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
           number == SIGABRT;
}

/* Only the tracer itself may call ptrace. */
static void on_signal(int number)
{
    int saved = errno;
    if (syscall(SYS_gettid) != getpid()) {
        syscall(SYS_tgkill, getpid(), getpid(), number);
        while (is_fault(number))
            pause();
    } else if (number == SIGCHLD) {
        serve_stops();
    } else {
        release_all();
        _exit(is_fault(number));
    }
    errno = saved;
}

/* A fault of ours, or another signal that a scheduler sends to all, ends us as SIGTERM does. */
void debug_registers_init(void)
{
    static const int numbers[] = {SIGCHLD, SIGTERM, SIGINT,  SIGHUP,  SIGQUIT,
                                  SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGPIPE,
                                  SIGSEGV, SIGBUS,  SIGILL,  SIGFPE,  SIGABRT};
    sigemptyset(&handled);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&handled, numbers[i]);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaction(numbers[i],
                  &(struct sigaction){
                      .sa_handler = on_signal, .sa_mask = handled, .sa_flags = SA_RESTART},
                  NULL);
}

static bool set_register(pid_t thread, uintptr_t address)
{
    int status;
    if (ptrace(PTRACE_SEIZE, thread, 0, 0) != 0 || ptrace(PTRACE_INTERRUPT, thread, 0, 0) != 0 ||
        !await_stop(thread, &status))
        return false;
    bool is_running =
        signal_of(status) || WSTOPSIG(status) == SIGTRAP; /* not stopped by a signal */
    bool is_set = is_running && ptrace(PTRACE_POKEUSER, thread, REGISTER(STATUS), 0) == 0 &&
                  ptrace(PTRACE_POKEUSER, thread, REGISTER(ADDRESS), address) == 0 &&
                  ptrace(PTRACE_POKEUSER, thread, REGISTER(CONTROL), (long) FIRST_BREAKPOINT) == 0;
    ptrace(is_set ? PTRACE_CONT : PTRACE_DETACH, thread, 0, signal_of(status));
    return is_set;
}

bool debug_registers_set(pid_t thread, uintptr_t address)
{
    pthread_sigmask(SIG_BLOCK, &handled, NULL);
    bool is_set = HAS_REGISTERS && traced_count < MOST_THREADS && set_register(thread, address);
    if (is_set)
        traced[traced_count++] = thread;
    pthread_sigmask(SIG_UNBLOCK, &handled, NULL);
    return is_set;
}

bool debug_registers_were_hit(void)
{
    return was_hit;
}

void debug_registers_clear(void)
{
    pthread_sigmask(SIG_BLOCK, &handled, NULL);
    release_all();
    pthread_sigmask(SIG_UNBLOCK, &handled, NULL);
}
