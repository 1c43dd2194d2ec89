/* rollcall check */
#include <inttypes.h>

#include "opal/mca/params.h"
#include "opal/util/bounds.h"
#include "opal/util/text.h"
#include "orte/sim/conformance.h"
#include "orte/tools/rollcall/commands.h"

static const char usage[] =
    "usage: rollcall check NAME|FILE.so [--size N] [--trial NAME] [--seed N] [--no-fork]\n"
    "Runs the conformance suite on a grpcomm component: each trial at every size from 1 to 130,\n"
    "and at some large ones. --size and --trial narrow it. --no-fork is for a debugger.\n";

static bool check_trial(const char *trial, problem_t *problem)
{
    strv_t names = {0};
    for (size_t i = 0; conformance_trial_name(i); i++)
        strv_add(&names, conformance_trial_name(i));
    char *list = strv_join(&names, ", ");
    bool ok = !trial || strv_contains(&names, trial) ||
              refuse(problem, "there is no trial \"%s\"; the trials are %s", trial, list);
    free(list);
    strv_clear(&names);
    return ok;
}

static void print_word(const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/:,";
    char *quoted = shell_quote(word);
    printf(" %s", *word && !word[strspn(word, plain)] ? word : quoted);
    free(quoted);
}

static void print_failure(const char *name, const suite_t *suite, const suite_report_t *report)
{
    printf("%s FAILED at size %u%s, in the %s trial:\n  %s\nReplay it with:\n  rollcall check",
           name, report->size, suite->size ? "" : ", the smallest that fails", report->trial,
           report->failure);
    print_word(name);
    printf(" --size %u --trial %s --seed %" PRIu64, report->size, report->trial, suite->seed);
    for (const param_t *param = params_first(); param; param = param->next) {
        if (param->source == SOURCE_COMMAND_LINE) {
            printf(" --mca %s", param->name);
            print_word(param->value);
        }
    }
    putchar('\n');
}

int check_main(char **words)
{
    const char *name = NULL, *size = "0", *seed = "1", *no_fork = NULL;
    suite_t suite = {0};
    const flag_t flags[] = {{"--size", &size, false},
                            {"--trial", &suite.trial, false},
                            {"--seed", &seed, false},
                            {"--no-fork", &no_fork, true},
                            {0}};
    problem_t problem;
    grpcomm_choice_t choice;
    int64_t seed_number;
    if (!read_flags(words, flags, usage, &name, 1, &problem) ||
        !(name || refuse(&problem, "name a component, or its file; see --help")) ||
        !(parse_count(size, 0, MAX_HOSTS, &suite.size) ||
          refuse(&problem, "--size needs a whole number up to %d, not \"%s\"", MAX_HOSTS, size)) ||
        !(parse_integer(seed, 0, INT64_MAX, &seed_number) ||
          refuse(&problem, "--seed needs a whole number, not \"%s\"", seed)) ||
        !check_trial(suite.trial, &problem) || !load_algorithm(name, &choice, &problem))
        return problem_report(&problem);
    suite.seed = (uint64_t) seed_number;
    suite.in_process = no_fork != NULL;
    suite_report_t report = conformance_run(&choice, &suite);
    if (report.passed)
        printf("%s passed: %u run%s at sizes up to %u, with %" PRIu64 " messages\n", name,
               report.runs, plural(report.runs), report.size, report.messages);
    else
        print_failure(name, &suite, &report);
    return report.passed ? 0 : 1;
}
