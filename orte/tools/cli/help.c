/* --help and --version. The manual's list of options is made from --help=all and --help=refused.
 *
 * Other tools search these texts, for the name of a launcher or for an option. docs/moving.md says
 * which do, and test/system/switching.py repeats their searches. */
#include <unistd.h>

#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/libraries/wrappers.h"
#include "orte/tools/cli/options.h"

enum { HELP_COLUMN = 28, LINE_WIDTH = 80 };

/* In the forms in which Open MPI prints its name and version. The version is the oldest that we
 * replace, since what a tool passes for that one suits the later libraries too. */
#define OPEN_MPI_OPTIONS "It takes the options of mpirun (Open MPI) 4.1.0 and later, and OpenRTE's."

static void print_version(FILE *out, const invocation_t *invocation)
{
    if (invocation->open_mpi_version)
        fprintf(out, "%s (Open MPI) %s\nIts launcher is Rollcall " PACKAGE_VERSION ".\n",
                log_program(), invocation->open_mpi_version);
    else if (invocation->has_hydras_name || wrapper_is_mpichs())
        fprintf(out,
                "%s (Rollcall) " PACKAGE_VERSION " in place of MPICH's launcher\n"
                "It takes the options of HYDRA.\n",
                log_program());
    else
        fprintf(out, "%s (Rollcall) " PACKAGE_VERSION " in place of Open MPI's launcher\n%s\n",
                log_program(), OPEN_MPI_OPTIONS);
}

static void print_option(FILE *out, const option_t *option, help_t help)
{
    strv_t names = strv_split(option->names, " ");
    int width = fprintf(out, "  %s", names.items[0]);
    for (size_t i = 1;
         i < names.count && (help != HELP_SHORT || (i == 1 && strlen(names.items[0]) == 2)); i++)
        width += fprintf(out, ", %s", names.items[i]);
    width +=
        fprintf(out, "%s%s", *option->values && *option->values != '[' ? " " : "", option->values);
    if (width + 2 > HELP_COLUMN) {
        fputc('\n', out);
        width = 0;
    }
    fprintf(out, "%*s%s\n", HELP_COLUMN - width, "", option->help);
    strv_clear(&names);
}

/* Refused options are kept apart, because a tool that finds a name in the help will use it. */
static bool is_listed(const option_t *option, help_t help)
{
    return help == HELP_SHORT ? option->common
                              : option_is_refused(option) == (help == HELP_REFUSED);
}

static void print_options(FILE *out, help_t help)
{
    const char *heading = NULL;
    FOR_EACH_OPTION (option) {
        if (!option->names) {
            heading = option->help;
        } else if (is_listed(option, help)) {
            if (heading)
                fprintf(out, "\n%s:\n", heading);
            heading = NULL;
            print_option(out, option, help);
        }
    }
}

static void print_every_name(FILE *out)
{
    strv_t names = {0};
    FOR_EACH_OPTION (option)
        if (option->names && is_listed(option, HELP_ALL))
            split_words(option->names, &names);
    fputs("\nEvery option, as --help=all explains them:", out);
    size_t width = LINE_WIDTH;
    for (size_t i = 0; i < names.count; i++) {
        if (width + 1 + strlen(names.items[i]) > LINE_WIDTH) {
            fputs("\n ", out);
            width = 1;
        }
        width += (size_t) fprintf(out, " %s", names.items[i]);
    }
    fputc('\n', out);
    strv_clear(&names);
}

void command_print_help(const command_t *command, FILE *out)
{
    if (command->help == HELP_VERSION) {
        print_version(out, &command->invocation);
        return;
    }
    if (command->help != HELP_REFUSED)
        fprintf(out,
                "usage: %s [OPTION...] PROGRAM [ARG...] [: [OPTION...] PROGRAM [ARG...]]...\n"
                "Runs an MPI program, on this host or on many. Options take one dash or two.\n%s\n",
                log_program(), OPEN_MPI_OPTIONS);
    print_options(out, command->help);
    /* A person wants one screen. A script wants to find the option that it is about to use. */
    if (command->help == HELP_SHORT && !isatty(fileno(out)))
        print_every_name(out);
}
