#include "opal/mca/params.h"
#include "opal/util/text.h"
#include "orte/runtime/settings.h"
#include "orte/tools/rollcall/commands.h"

/* Kept for the parameters of a component that is named by its file. */
static strv_t mca;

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
                size_t most, problem_t *problem)
{
    strv_t for_ranks = {0};
    bool ok = true;
    for (size_t count = 0; ok && *words;) {
        if (same_text(*words, "--help") || same_text(*words, "-h"))
            exit(fputs(usage, stdout) < 0);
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
    ok = ok && settings_load(&mca, &for_ranks, problem);
    strv_clear(&for_ranks);
    return ok;
}

bool load_algorithm(const char *name, grpcomm_choice_t *choice, problem_t *problem)
{
    bool is_file = strchr(name, '/') || strstr(name, ".so");
    component_t *component =
        is_file ? component_add_file(name, problem) : component_find("grpcomm", name, problem);
    if (!component && !is_file)
        return refuse(problem, "%s, or name the file, as in %s/mca_grpcomm_%s.so", problem->text,
                      name, name);
    for (size_t i = 0; component && is_file && i < ROLLCALL_MAX_PARAMS; i++) {
        char *param = component_param_name(component, i);
        if (env_get(&mca, param) &&
            !params_set(param, env_get(&mca, param), SOURCE_COMMAND_LINE, problem))
            component = NULL;
        free(param);
    }
    return component && grpcomm_choice_load(component, choice, problem);
}
