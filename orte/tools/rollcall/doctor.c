/* rollcall doctor */
#include <signal.h>

#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/features/doctor/doctor.h"
#include "orte/tools/cli/client.h"
#include "orte/tools/rollcall/commands.h"

static const char usage[] =
    "usage: rollcall doctor [mpirun's host options and --mca]...\n"
    "Starts a daemon on each host, as mpirun would, and checks the login, the version, this "
    "folder,\n"
    "scratch space, limits, the clock, the links between the hosts, and the MPI libraries. The\n"
    "status is 1 if it finds a problem, and 125 if a daemon cannot be started.\n";

int doctor_main(char **words)
{
    problem_t problem;
    take_flags(words, &(flag_t){0}, usage, &problem);
    int fd = start_daemons(words, "doctor", NULL, &problem);
    if (fd < 0)
        return problem_report(&problem);
    char *report = NULL;
    signal(SIGPIPE, SIG_IGN);
    int status = client_ask(fd, &(message_t){.type = MSG_DIAGNOSE}, &report);
    client_await_exit(fd);
    if (report && *report)
        fputs(report, stdout);
    else
        log_notice("nothing more was checked; `ssh HOST true` must work without a question, and "
                   "Rollcall " PACKAGE_VERSION
                   " must be at the same path on each host. Mend those hosts, or leave them out");
    free(report);
    return status < 0 ? STATUS_RUNTIME : status;
}
