#include "orte/odls/probe.h"

#include "opal/util/children.h"
#include "opal/util/files.h"

#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

pid_t probe_start(void)
{
    pid_t parent = getpid(), pid = fork();
    if (pid == 0) {
        sigset_t all;
        sigfillset(&all);
        sigprocmask(SIG_SETMASK, &all, NULL);
        setsid();
        closefrom(0);
        prctl(PR_SET_NAME, "rollcall-probe");
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        while (getppid() == parent)
            pause();
        _exit(0);
    }
    if (pid > 0)
        child_watch(pid, NULL, NULL);
    return pid;
}

bool probe_has_had(pid_t probe, int number)
{
    char *path = xasprintf("/proc/%d/status", probe), *status = file_read(path, NULL);
    const char *pending = status ? strstr(status, "ShdPnd:") : NULL;
    bool has_had = pending && strtoull(strchr(pending, ':') + 1, NULL, 16) >> (number - 1) & 1;
    free(status);
    free(path);
    return has_had;
}
