/* --help and --version. The manual's list of options is made from --help=all. */
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/tools/cli/options.h"

enum { HELP_COLUMN = 28 };

static void print_option(FILE *out, const option_t *option, help_t help)
{
    strv_t names = strv_split(option->names, " ");
    int width = fprintf(out, "  %s", names.items[0]);
    for (size_t i = 1;
         i < names.count && (help == HELP_ALL || (i == 1 && strlen(names.items[0]) == 2)); i++)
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

void command_print_help(FILE *out, help_t help)
{
    if (help == HELP_VERSION) {
        fprintf(out,
                "%s (Rollcall) " PACKAGE_VERSION
                "\nIts command line is compatible with Open MPI.\n",
                log_program());
        return;
    }
    fprintf(out,
            "usage: %s [OPTION...] PROGRAM [ARG...] [: [OPTION...] PROGRAM [ARG...]]...\n"
            "Runs an MPI program, on this host or on many. Options take one dash or two.\n",
            log_program());
    const char *heading = NULL;
    FOR_EACH_OPTION (option) {
        if (!option->names) {
            heading = option->help;
        } else if (option->common || help == HELP_ALL) {
            if (heading)
                fprintf(out, "\n%s:\n", heading);
            heading = NULL;
            print_option(out, option, help);
        }
    }
}
