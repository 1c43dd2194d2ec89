/* rollcall dvm */
#include <signal.h>
#include <unistd.h>

#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/tools/cli/client.h"
#include "orte/tools/cli/command.h"
#include "orte/tools/rollcall/commands.h"

static const char usage[] =
    "usage: rollcall dvm start [--name NAME] [mpirun's host options and --mca]...\n"
    "       rollcall dvm status [--name NAME] [--json]\n"
    "       rollcall dvm stop [--name NAME]\n"
    "Starts daemons that stay, and returns when they are ready. `mpirun --dvm[=NAME]` then runs\n"
    "jobs on them, side by side. Their status has the free slots, the jobs and the queue.\n"
    "Stopping them ends any jobs that are left.\n";

static int ask(int fd, message_type_t type)
{
    signal(SIGPIPE, SIG_IGN);
    int status = client_ask(fd, &(message_t){.type = type}, NULL);
    if (status < 0)
        log_notice("the standing daemons' head has died");
    if (status != 0 || type == MSG_STOP)
        client_await_exit(fd);
    return status < 0 ? STATUS_RUNTIME : status;
}

static bool take_program(job_spec_t *spec, daemons_wanted_t wanted, problem_t *problem)
{
    strv_t *argv = &spec->segments[0].program.argv;
    if (!wanted.program && (spec->segment_count > 1 || argv->count > 0))
        return refuse(problem, "%s takes no program; run that with mpirun%s", wanted.subcommand,
                      wanted.dvm_name ? " --dvm" : "");
    if (spec->segment_count > 1 || argv->count > 1)
        return refuse(problem, "%s takes one program, after the options and without its arguments",
                      wanted.subcommand);
    if (argv->count > 0)
        *wanted.program = xstrdup(argv->items[0]);
    strv_clear(argv);
    return true;
}

int start_daemons(char **words, daemons_wanted_t wanted, problem_t *problem)
{
    command_t command = {.daemons_only = wanted.subcommand, .plan.dvm_name = wanted.dvm_name};
    bool ok = command_parse(&command, words, problem) &&
              take_program(&command.submission.spec, wanted, problem) &&
              command_resolve(&command, problem);
    command.plan.does_without_bad_hosts = wanted.does_without_bad_hosts;
    int fd = ok ? head_start(&command.plan, &(pid_t){0}, problem) : -1;
    command_clear(&command);
    return fd;
}

static int start(char **words, const char *name)
{
    problem_t problem;
    int fd = start_daemons(words, (daemons_wanted_t){.subcommand = "dvm start", .dvm_name = name},
                           &problem);
    return fd < 0 ? problem_report(&problem) : ask(fd, MSG_AWAIT);
}

static int stop(char **words, const char *name)
{
    problem_t problem;
    bool ok = !*words || refuse(&problem, "unexpected argument \"%s\"; see --help", *words);
    int fd = ok ? client_connect_dvm(name, &problem) : -1;
    return fd < 0 ? problem_report(&problem) : ask(fd, MSG_STOP);
}

static int show_status(char **words, const char *name)
{
    const char *json = NULL;
    problem_t problem;
    int fd =
        read_flags(words, (flag_t[]){{"--json", &json, true}, {0}}, usage, NULL, 0, NULL, &problem)
            ? client_connect_dvm(name, &problem)
            : -1;
    if (fd < 0)
        return problem_report(&problem);
    char *report = NULL;
    signal(SIGPIPE, SIG_IGN);
    client_ask(
        fd, &(message_t){.type = MSG_STATUS, .inquiry = {.as_json = json, .kind = INQUIRY_SLOTS}},
        &report);
    if (!report)
        return problem_report(&(problem_t){STATUS_RUNTIME, "the standing daemons' head has died"});
    puts(trim(report));
    free(report);
    return 0;
}

int dvm_main(char **words)
{
    problem_t problem;
    const char *given = NULL;
    char *name = take_flags(words, (flag_t[]){{"--name", &given, false}, {0}}, usage, &problem)
                     ? client_dvm_name(given, &problem)
                     : NULL;
    if (!name)
        return problem_report(&problem);
    int status = STATUS_REFUSED;
    if (*words && same_text(*words, "start"))
        status = start(words + 1, name);
    else if (*words && same_text(*words, "status"))
        status = show_status(words + 1, name);
    else if (*words && same_text(*words, "stop"))
        status = stop(words + 1, name);
    else
        fputs(usage, stderr);
    free(name);
    return status;
}
