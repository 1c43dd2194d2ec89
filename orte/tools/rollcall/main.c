/* rollcall: everything but running a job. */
#include <errno.h>

#include "opal/sys/files.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/tools/rollcall/commands.h"

static const struct {
    const char *name;
    int (*run)(char **words);
    const char *summary;
} commands[] = {
    {"info", info_main, "show the components and parameters"},
    {"ps", ps_main, "show your jobs on this host, and whom they wait for"},
    {"stacks", stacks_main, "show where every rank of a job is"},
    {"attach", attach_main, "run gdb on one rank"},
    {"kill", kill_main, "end a job, or signal its ranks"},
    {"dvm", dvm_main, "start, inspect or stop standing daemons, for many short jobs"},
    {"doctor", doctor_main, "check a cluster before its first job"},
    {"new", new_main, "start a collective algorithm of your own"},
    {"check", check_main, "run the conformance suite on a collective algorithm"},
    {"sim", sim_main, "simulate collective algorithms at any scale"},
    {"bench", bench_main, "time collective algorithms on real hosts"},
};

static int print_usage(FILE *out, int status)
{
    fputs("usage: rollcall COMMAND [OPTION...]\n\n", out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-8s%s\n", commands[i].name, commands[i].summary);
    fputs("\nEach takes --help. Jobs are run with mpirun.\n", out);
    return status;
}

static int run(const char *name, char **words)
{
    if (same_text(name, "--help") || same_text(name, "-h") || same_text(name, "help"))
        return print_usage(stdout, 0);
    if (same_text(name, "--version") || same_text(name, "-V"))
        return puts("rollcall (Rollcall) " PACKAGE_VERSION) < 0;
    suggestion_t suggestion = {.word = name};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (same_text(name, commands[i].name))
            return commands[i].run(words);
        suggestion_consider(&suggestion, commands[i].name);
    }
    if (suggestion.best)
        log_notice("unknown command \"%s\"; did you mean %s?", name, suggestion.best);
    else
        log_notice("unknown command \"%s\"; see --help", name);
    return STATUS_REFUSED;
}

int main(int argc, char **argv)
{
    occupy_standard_descriptors();
    int status = argc < 2 ? print_usage(stderr, STATUS_REFUSED) : run(argv[1], argv + 2);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    log_notice("cannot write to stdout: %s", strerror(errno));
    return STATUS_RUNTIME;
}
