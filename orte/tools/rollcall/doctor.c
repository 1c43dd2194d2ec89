/* rollcall doctor */
#include <signal.h>

#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/features/doctor/doctor.h"
#include "orte/tools/cli/client.h"
#include "orte/tools/rollcall/commands.h"

static const char usage[] =
    "usage: rollcall doctor [mpirun's host options and --mca]... [PROGRAM]\n"
    "Starts a daemon on each host, as mpirun would, and checks the login, the version, this "
    "folder,\n"
    "scratch space, limits, the clock, the links between the hosts, and the MPI libraries. It "
    "compares\n"
    "what each host would load for PROGRAM, and does not run it. The status is 1 if it finds a\n"
    "problem, and 125 if some daemon cannot be started.\n";

int doctor_main(char **words)
{
    problem_t problem;
    char *program = NULL, *report = NULL;
    take_flags(words, &(flag_t){0}, usage, &problem);
    int fd = start_daemons(words,
                           (daemons_wanted_t){.subcommand = "doctor",
                                              .does_without_bad_hosts = true,
                                              .program = &program},
                           &problem);
    if (fd < 0) {
        free(program);
        return problem_report(&problem);
    }
    signal(SIGPIPE, SIG_IGN);
    int status = client_ask(fd, &(message_t){.type = MSG_DIAGNOSE, .text = program}, &report);
    client_await_exit(fd);
    if (report && *report)
        fputs(report, stdout);
    else
        log_notice("nothing was checked");
    free(program);
    free(report);
    return status < 0 ? STATUS_RUNTIME : status;
}
