#include "orte/tools/rollcalld/supervisor.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "opal/sys/library.h"
#include "opal/util/problem.h"
#include "opal/util/text.h"
#include "orte/mca/plm/base/bootstrap.h"
#include "orte/odls/leftovers.h"
#include "orte/odls/strays.h"

enum { IDLE_NANOSECONDS = 300000000 };

/* Unlike kill, this keeps the sender, by which the daemon knows a scheduler's signals. */
static void pass_on(pid_t daemon, siginfo_t *signal)
{
    signal->si_code = SI_QUEUE;
    syscall(SYS_rt_sigqueueinfo, daemon, signal->si_signo, signal);
}

/* A scheduler that adds up resident sizes would count the pages of the libraries twice. A job that
 * is over at once does not pay for dropping them. */
static int await_signal(const sigset_t *awaited, siginfo_t *signal)
{
    if (sigtimedwait(awaited, signal, &(struct timespec){.tv_nsec = IDLE_NANOSECONDS}) > 0)
        return signal->si_signo;
    libraries_drop_pages();
    return sigwaitinfo(awaited, signal);
}

/* It also reaps what the daemon leaves to it. */
static int await_end(pid_t daemon)
{
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, SIGTERM);
    int wait_status = 0;
    for (pid_t pid; (pid = waitpid(-1, &wait_status, WNOHANG)) != daemon && pid >= 0;) {
        siginfo_t signal;
        if (pid == 0 && await_signal(&awaited, &signal) == SIGTERM)
            pass_on(daemon, &signal);
    }
    return wait_status;
}

/* These have come to us, whatever they have done to their environment. */
static void kill_orphans(void)
{
    strays_t strays = {0};
    for (int i = 0; i < MOST_SWEEPS && strays_signal(&strays, SIGKILL) > 0; i++) {
        usleep(SWEEP_MICROSECONDS);
        children_reap();
    }
}

static _Noreturn void supervise(pid_t daemon)
{
    int wait_status = await_end(daemon);
    if (!WIFSIGNALED(wait_status))
        _exit(WEXITSTATUS(wait_status));
    dprintf(STDERR_FILENO, "\n" DAEMON_KILLED_PREFIX "%s\n", signal_name(WTERMSIG(wait_status)));
    kill_orphans();
    leftovers_remove();
    _exit(STATUS_SIGNAL_BASE + WTERMSIG(wait_status));
}

void supervisor_start(void)
{
    sigset_t all, original;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &original);
    signal(SIGCHLD, SIG_DFL);
    /* An agent that is no more than an exec has made this a child of the daemon above, which it
     * is to outlive. */
    prctl(PR_SET_PDEATHSIG, 0);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    leftovers_share();
    /* Renamed before the fork, it is never taken for the daemon once that is up. */
    char name[16];
    prctl(PR_GET_NAME, name);
    prctl(PR_SET_NAME, SUPERVISOR_NAME);
    pid_t daemon = fork();
    if (daemon > 0)
        supervise(daemon);
    prctl(PR_SET_NAME, name);
    sigprocmask(SIG_SETMASK, &original, NULL);
}
