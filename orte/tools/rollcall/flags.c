#include "opal/mca/params.h"
#include "opal/util/text.h"
#include "orte/runtime/settings.h"
#include "orte/tools/cli/site_files.h"
#include "orte/tools/rollcall/commands.h"

static void print_usage_if_asked(const char *word, const char *usage)
{
    if (same_text(word, "--help") || same_text(word, "-h"))
        exit(fputs(usage, stdout) < 0);
}

static bool read_flag(char ***words, const flag_t *flags, problem_t *problem)
{
    const char *word = *(*words)++, *attached = strchr(word, '=');
    suggestion_t suggestion = {.word = word};
    for (; flags->name && !env_entry_matches(word, flags->name); flags++)
        suggestion_consider(&suggestion, flags->name);
    if (!flags->name)
        return suggestion.best
                   ? refuse(problem, "unknown option %s; did you mean %s?", word, suggestion.best)
                   : refuse(problem, "unknown option %s; see --help", word);
    if (flags->is_switch ? attached != NULL : !attached && !**words)
        return refuse(problem, "%s %s value", flags->name,
                      flags->is_switch ? "takes no" : "needs a");
    *flags->value = flags->is_switch ? flags->name : attached ? attached + 1 : *(*words)++;
    return true;
}

bool read_flags(char **words, const flag_t *flags, const char *usage, const char **operands,
                size_t most, const char *const *algorithms, problem_t *problem)
{
    strv_t mca = {0}, for_ranks = {0};
    bool ok = true;
    for (size_t count = 0; ok && *words;) {
        print_usage_if_asked(*words, usage);
        if (same_text(*words, "--mca") || same_text(*words, "-mca")) {
            if ((ok = (words[1] && words[2]) ||
                      refuse(problem, "--mca needs NAME VALUE after it"))) {
                strv_addf(&mca, "%s=%s", words[1], words[2]);
                words += 3;
            }
        } else if (**words == '-') {
            ok = read_flag(&words, flags, problem);
        } else if ((ok = count < most ||
                         refuse(problem, "unexpected argument \"%s\"; see --help", *words))) {
            operands[count++] = *words++;
        }
    }
    if (algorithms &&
        *algorithms) /* so that the parameters of one that is named by its file are known */
        strv_addf(&mca, "grpcomm=%s", *algorithms);
    strv_t site_files = site_files_find(NULL);
    ok = ok && settings_load(&mca, &site_files, &for_ranks, problem);
    strv_clear(&site_files);
    strv_clear(&mca);
    strv_clear(&for_ranks);
    return ok;
}

bool take_flags(char **words, const flag_t *flags, const char *usage, problem_t *problem)
{
    char **kept = words;
    while (*words) {
        print_usage_if_asked(*words, usage);
        const flag_t *flag = flags;
        while (flag->name && !env_entry_matches(*words, flag->name))
            flag++;
        if (!flag->name)
            *kept++ = *words++;
        else if (!read_flag(&words, flag, problem))
            return false;
    }
    *kept = NULL;
    return true;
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
