/* rollcall check */
#include <inttypes.h>
#include <unistd.h>

#include "opal/mca/params.h"
#include "opal/util/bounds.h"
#include "opal/util/text.h"
#include "orte/sim/conformance.h"
#include "orte/tools/rollcall/commands.h"

static const char usage[] =
    "usage: rollcall check NAME|FILE.so [--size N] [--trial NAME] [--seed N] [--no-fork]\n"
    "Runs the conformance suite on a grpcomm component, at sizes up to 70,001 and with other "
    "values of\n"
    "its parameters. --size and --trial narrow it. --no-fork is for a debugger.\n";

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

static void print_setting(const char *name, const char *value)
{
    printf(" --mca %s", name);
    print_word(value);
}

/* It has every setting, as those of the environment or a file may not be there the next time. */
static void print_replay(const char *name, const component_t *component, const suite_t *suite,
                         const suite_report_t *report)
{
    printf("Replay it with:\n  rollcall check");
    print_word(name);
    if (report->trial)
        printf(" --size %u --trial %s --seed %" PRIu64, report->size, report->trial, suite->seed);
    for (const param_t *param = params_first(); param; param = param->next)
        if (param->source != SOURCE_DEFAULT && (after_prefix(param->name, "grpcomm_") ||
                                                same_text(param->name, "mca_base_component_path")))
            print_setting(param->name, param->value);
    for (size_t i = 0; i < ROLLCALL_MAX_PARAMS; i++) {
        char *param = component_param_name(component, i);
        if (*report->values[i])
            print_setting(param, report->values[i]);
        free(param);
    }
    putchar('\n');
}

static void print_report(const char *name, const component_t *component, const suite_t *suite,
                         const suite_report_t *report)
{
    if (report->passed) {
        printf("%s passed: %u run%s with %" PRIu64 " messages, at ", name, report->runs,
               plural(report->runs), report->messages);
        if (report->every_size_to)
            printf("every size up to %u and some up to %u\n", report->every_size_to,
                   report->largest_size);
        else
            printf("size %u%s\n", report->size,
                   report->largest_size ? "" : ", but too many to follow to the end");
        return;
    }
    printf("%s FAILED", name);
    if (report->trial)
        printf(" at size %u, in the %s trial", report->size, report->trial);
    for (size_t i = 0; i < ROLLCALL_MAX_PARAMS; i++)
        if (*report->values[i])
            printf(", with %s = %s", component->descriptor.params[i].name, report->values[i]);
    printf(":\n  %s\n", report->failure);
    print_replay(name, component, suite, report);
}

/* On a terminal it keeps to one line. */
static void show_progress(const char *stage, uint32_t size)
{
    static const char *current;
    static bool is_terminal;
    if (stage)
        is_terminal = isatty(STDERR_FILENO);
    current = stage ? stage : current;
    if (is_terminal)
        fprintf(stderr, "\r\033[Kchecking %s: %u", current, size);
    else if (stage)
        fprintf(stderr, "checking %s\n", stage);
}

component_t *find_algorithm(const char *name, problem_t *problem)
{
    if (component_name_is_file(name))
        return component_add_file(name, problem);
    component_t *component = component_find("grpcomm", name, problem);
    if (!component)
        problem_set(problem, STATUS_REFUSED, "%s, or name the file, as in %s/mca_grpcomm_%s.so",
                    problem->text, name, name);
    return component;
}

static const component_t *load(const char *name, grpcomm_choice_t *choice, problem_t *problem)
{
    component_t *component = find_algorithm(name, problem);
    if (component)
        guard_load(component);
    return grpcomm_choice_load(component, choice, problem) ? component : NULL;
}

int check_main(char **words)
{
    const char *name = NULL, *size = "0", *seed = "1", *no_fork = NULL;
    suite_t suite = {.progress = show_progress};
    const component_t *component = NULL;
    const flag_t flags[] = {{"--size", &size, false},
                            {"--trial", &suite.trial, false},
                            {"--seed", &seed, false},
                            {"--no-fork", &no_fork, true},
                            {0}};
    problem_t problem;
    grpcomm_choice_t choice;
    int64_t seed_number;
    if (!read_flags(words, flags, usage, &name, 1, &name, &problem) ||
        !(name || refuse(&problem, "name a component, or its file; see --help")) ||
        !(parse_count(size, 0, MAX_HOSTS, &suite.size) ||
          refuse(&problem, "--size needs a whole number up to %d, not \"%s\"", MAX_HOSTS, size)) ||
        !(parse_integer(seed, 0, INT64_MAX, &seed_number) ||
          refuse(&problem, "--seed needs a whole number, not \"%s\"", seed)) ||
        !check_trial(suite.trial, &problem) || !(component = load(name, &choice, &problem)))
        return problem_report(&problem);
    suite.seed = (uint64_t) seed_number;
    suite.in_process = no_fork != NULL;
    suite_report_t report = conformance_run(component, &choice, &suite);
    if (isatty(STDERR_FILENO))
        fputs("\r\033[K", stderr);
    print_report(name, component, &suite, &report);
    grpcomm_choice_clear(&choice);
    return report.passed ? 0 : 1;
}
