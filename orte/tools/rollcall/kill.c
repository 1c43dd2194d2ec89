/* rollcall kill */
#include <signal.h>
#include <strings.h>

#include "opal/util/text.h"
#include "orte/daemon/signals.h"
#include "orte/tools/rollcall/commands.h"
#include "orte/tools/rollcall/launches.h"

static const char usage[] =
    "usage: rollcall kill JOB [--signal SIG] [--here]\n"
    "Does to a job, running or queued, what the signal would do to its mpirun. TERM, the default,\n"
    "ends it; KILL ends it at once; USR1 and the like go to its ranks. JOB and --here are as for "
    "ps.\n"
    "A name stands for all this host's jobs that have it, or if there are none for all in Slurm's "
    "jobs.\n"
    "In a Slurm job, the script goes on after its mpirun.\n";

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

static int kill_local(const target_t *target, int number)
{
    int status = target_ask(
        target,
        &(message_t){.type = MSG_KILL, .kill = {.session = target->session, .signal = number}},
        NULL);
    return status < 0 ? STATUS_RUNTIME : status;
}

/* The scheduler's job may end with its mpirun, and then kills the command that has ended that. */
static int kill_remote(const target_t *target, int number)
{
    strv_t words = {0};
    strv_add(&words, "kill");
    strv_addf(&words, "--signal=%d", number);
    target_add_name(target, &words);
    int status = batch_job_run(&target->batch_job, &words, ENTER_WITHOUT_INPUT);
    strv_clear(&words);
    bool was_killed =
        status == STATUS_SIGNAL_BASE + SIGTERM || status == STATUS_SIGNAL_BASE + SIGKILL;
    return was_killed && signal_asks_to_end(number) ? 0 : status;
}

int kill_main(char **words)
{
    const char *job = NULL, *name = "TERM", *here = NULL;
    int number, status = 0;
    problem_t problem;
    if (!read_flags(words, (flag_t[]){{"--signal", &name, false}, {"--here", &here, true}, {0}},
                    usage, &job, 1, NULL, &problem) ||
        !(job || refuse(&problem, "which job? Give its name, or the pid of its mpirun")) ||
        !parse_signal(name, &number, &problem))
        return problem_report(&problem);
    signal(SIGPIPE, SIG_IGN);
    targets_t targets = targets_find_jobs(job, (search_t){.here = here});
    bool is_clear = targets_check(&targets, job, false, &problem);
    for (size_t i = 0; is_clear && i < targets.count; i++) {
        int own = (targets.items[i].socket ? kill_local : kill_remote)(&targets.items[i], number);
        status = MAX(status, own);
    }
    if (is_clear && targets.are_named && targets.is_incomplete)
        is_clear = fail_with(&problem, STATUS_RUNTIME,
                             "there may be more jobs of that name among those that cannot be seen");
    targets_clear(&targets);
    return is_clear ? status : problem_report(&problem);
}
