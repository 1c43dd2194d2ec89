/* rollcall kill */
#include <signal.h>
#include <strings.h>

#include "opal/util/text.h"
#include "orte/tools/rollcall/commands.h"
#include "orte/tools/rollcall/launches.h"

static const char usage[] =
    "usage: rollcall kill JOB [--signal SIG]\n"
    "Does to a job, running or queued, what the signal would do to its mpirun. TERM, the default,\n"
    "ends it; KILL ends it at once; USR1 and the like go to its ranks. JOB is the pid of its "
    "mpirun,\n"
    "or a name from --job-name, which stands for all jobs that have it. Run it on the launch "
    "host.\n";

static bool parse_signal(const char *text, int *number, problem_t *problem)
{
    uint32_t given;
    if (parse_count(text, 1, NSIG - 1, &given))
        return (*number = (int) given);
    const char *name = strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
    for (*number = 1; *number < NSIG; ++*number)
        if (strcasecmp(signal_name(*number) + 3, name) == 0)
            return true;
    return refuse(problem, "--signal takes a name such as USR1, or a number, not \"%s\"", text);
}

int kill_main(char **words)
{
    const char *job = NULL, *name = "TERM";
    int number, status = 0;
    problem_t problem;
    if (!read_flags(words, (flag_t[]){{"--signal", &name, false}, {0}}, usage, &job, 1, NULL,
                    &problem) ||
        !(job || refuse(&problem, "which job? Give its name, or the pid of its mpirun")) ||
        !parse_signal(name, &number, &problem))
        return problem_report(&problem);
    signal(SIGPIPE, SIG_IGN);
    targets_t targets = targets_find_jobs(job, false);
    bool is_clear = targets_check(&targets, job, false, &problem);
    for (size_t i = 0; is_clear && i < targets.count; i++) {
        int own = target_ask(
            &targets.items[i],
            &(message_t){.type = MSG_KILL, .kill = {targets.items[i].session, number}}, NULL);
        status = MAX(status, own < 0 ? STATUS_RUNTIME : own);
    }
    targets_clear(&targets);
    return is_clear ? status : problem_report(&problem);
}
