#include "orte/odls/cleaner.h"

#include "opal/sys/children.h"
#include "opal/sys/files.h"
#include "orte/odls/leftovers.h"

#include <sys/prctl.h>
#include <unistd.h>

/* It is woken by SIGCHLD, as that is never meant for ranks. */
static _Noreturn void clean_after(pid_t daemon)
{
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    process_detach();
    fd_close_from(0);
    prctl(PR_SET_NAME, "rollcall-clean");
    prctl(PR_SET_PDEATHSIG, SIGCHLD);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    while (getppid() == daemon)
        sigwaitinfo(&signals, NULL);
    leftovers_remove();
    _exit(0);
}

pid_t cleaner_start(void)
{
    leftovers_share();
    pid_t daemon = getpid(), pid = fork();
    if (pid == 0)
        clean_after(daemon);
    if (pid > 0)
        child_watch(pid, NULL, NULL);
    return pid;
}

bool cleaner_has_had(pid_t cleaner, int number)
{
    return signal_mask_has(proc_status_read(cleaner).pending, number);
}
