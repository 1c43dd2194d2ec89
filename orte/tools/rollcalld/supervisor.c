#include "orte/tools/rollcalld/supervisor.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "opal/util/problem.h"
#include "opal/util/text.h"
#include "orte/mca/plm/base/invitation.h"

/* Unlike kill, this keeps the sender, by which the daemon knows a scheduler's signals. */
static void pass_on(pid_t daemon, siginfo_t *signal)
{
    signal->si_code = SI_QUEUE;
    syscall(SYS_rt_sigqueueinfo, daemon, signal->si_signo, signal);
}

static int await_end(pid_t daemon)
{
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, SIGTERM);
    int wait_status = 0;
    while (waitpid(daemon, &wait_status, WNOHANG) == 0) {
        siginfo_t signal;
        if (sigwaitinfo(&awaited, &signal) == SIGTERM)
            pass_on(daemon, &signal);
    }
    return wait_status;
}

static _Noreturn void supervise(pid_t daemon)
{
    prctl(PR_SET_NAME, "rollcall-super");
    int wait_status = await_end(daemon);
    if (!WIFSIGNALED(wait_status))
        _exit(WEXITSTATUS(wait_status));
    dprintf(STDERR_FILENO, "\n" DAEMON_KILLED_PREFIX "%s\n", signal_name(WTERMSIG(wait_status)));
    _exit(STATUS_SIGNAL_BASE + WTERMSIG(wait_status));
}

void supervisor_start(void)
{
    sigset_t all, original;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &original);
    signal(SIGCHLD, SIG_DFL);
    pid_t daemon = fork();
    if (daemon > 0)
        supervise(daemon);
    sigprocmask(SIG_SETMASK, &original, NULL);
}
