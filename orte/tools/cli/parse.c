/* Reads a command line by the table of options, each with one dash or two. */
#include <unistd.h>

#include "opal/sys/files.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/tools/cli/options.h"

static const char *without_dashes(const char *word)
{
    return word + MIN(strspn(word, "-"), 2);
}

static bool has_name(const option_t *option, const char *name, size_t length)
{
    for (const char *at = option->names; at && *at; at += strspn(at, " ")) {
        at = without_dashes(at);
        if (strcspn(at, " ") == length && strncmp(at, name, length) == 0)
            return true;
        at += strcspn(at, " ");
    }
    return false;
}

static const option_t *find_option(const char *name, size_t length)
{
    FOR_EACH_OPTION (option)
        if (has_name(option, name, length))
            return option;
    return NULL;
}

static bool refuse_unknown(const char *spelling, problem_t *problem)
{
    strv_t names = {0};
    FOR_EACH_OPTION (option)
        split_words(option->names ? option->names : "", &names);
    suggestion_t suggestion = {.word = without_dashes(spelling)};
    const char *best = NULL;
    for (size_t i = 0; i < names.count; i++) {
        suggestion_consider(&suggestion, without_dashes(names.items[i]));
        best = suggestion.best == without_dashes(names.items[i]) ? names.items[i] : best;
    }
    if (best)
        problem_set(problem, STATUS_REFUSED, "unknown option %s; did you mean %s?", spelling, best);
    else
        problem_set(problem, STATUS_REFUSED, "unknown option %s; --help=all lists the options",
                    spelling);
    strv_clear(&names);
    return false;
}

static size_t values_needed(const option_t *option)
{
    if (!*option->values || *option->values == '[')
        return 0;
    size_t count = 1;
    for (const char *at = option->values; *at; at++)
        count += *at == ' ';
    return count;
}

/* Hydra also takes "-genv NAME=VALUE". */
static bool apply_joined_pair(use_t *use, const char *pair)
{
    char *name = xstrndup(pair, strcspn(pair, "="));
    use->values[0] = name;
    use->values[1] = pair + strlen(name) + 1;
    bool ok = use->option->apply(use);
    free(name);
    return ok;
}

static bool take_values(use_t *use, const char *attached, char *const **words)
{
    size_t taken = 0;
    if (attached && !*use->option->values)
        return refuse(use->problem, "%s takes no value", use->spelling);
    if (attached)
        use->values[taken++] = attached;
    for (; taken < values_needed(use->option); taken++) {
        const char *word = **words;
        if (!word)
            return refuse(use->problem, "%s needs %s after it", use->spelling, use->option->values);
        ++*words;
        if (use->option->hydra && taken == 0 && values_needed(use->option) == 2 &&
            strchr(word, '='))
            return apply_joined_pair(use, word);
        use->values[taken] = word;
    }
    return use->option->apply(use);
}

static bool check_scope(const use_t *use)
{
    const command_t *command = use->command;
    return !command->daemons_only || use->option->daemons ||
           refuse(use->problem, "%s is not for %s; a job's options go to mpirun%s", use->spelling,
                  command->daemons_only, command->plan.dvm_name ? " --dvm" : "");
}

static bool parse_option(command_t *command, segment_t *segment, char *const **words,
                         problem_t *problem)
{
    const char *word = *(*words)++, *name = without_dashes(word);
    size_t length = strcspn(name, "=");
    const char *attached = name[length] ? name + length + 1 : NULL;
    const option_t *option = find_option(name, length);
    size_t letters = strcspn(name, "0123456789");
    if (!option && name[letters] && letters <= 2 && strchr("nN", *name) &&
        (option = find_option(name, letters)))
        attached = name + (length = letters); /* -n4 */
    char *spelling = xstrndup(word, (size_t) (name - word) + length);
    use_t use = {.option = option,
                 .spelling = spelling,
                 .values = {0},
                 .command = command,
                 .segment = segment,
                 .problem = problem};
    bool ok = option ? check_scope(&use) && take_values(&use, attached, words)
                     : refuse_unknown(spelling, problem);
    command->submission.spec.wraps |= option && option->hydra;
    free(spelling);
    return ok;
}

static bool parse_segment(command_t *command, char *const **words, problem_t *problem)
{
    job_spec_t *spec = &command->submission.spec;
    segment_t *segment = APPEND(spec->segments, spec->segment_count);
    while (**words && ***words == '-' && (**words)[1] && command->help == HELP_NONE) {
        if (same_text(**words, "--")) {
            ++*words;
            break;
        }
        if (!parse_option(command, segment, words, problem))
            return false;
    }
    if (command->help == HELP_SHORT && **words) /* Open MPI's `--help all` and `--help binding` */
        command->help = HELP_ALL;
    for (; **words && !same_text(**words, ":"); ++*words)
        strv_add(&segment->program.argv, **words);
    return true;
}

bool command_parse(command_t *command, char *const *words, problem_t *problem)
{
    do {
        if (!parse_segment(command, &words, problem))
            return false;
    } while (*words++ && command->help == HELP_NONE);
    return true;
}

static bool parse_app_line(void *context, char *line, size_t number, problem_t *problem)
{
    command_t *command = context;
    const job_spec_t *spec = &command->submission.spec;
    size_t first = spec->segment_count;
    strv_t words = {0};
    bool ok =
        (split_words(line, &words) || refuse(problem, "a quote is left open in \"%s\"", line)) &&
        words.count > 0 && command_parse(command, words.items, problem);
    for (size_t i = first; ok && i < spec->segment_count; i++)
        ok = spec->segments[i].program.argv.count > 0 ||
             refuse(problem, "no program is named in \"%s\"", line);
    strv_clear(&words);
    return ok;
}

bool command_parse_app_file(command_t *command, const char *name, char *text, problem_t *problem)
{
    return lines_parse(name, text, parse_app_line, command, problem);
}

void command_clear(command_t *command)
{
    submission_clear(&command->submission);
    hosts_clear(&command->plan.pool.hosts);
    strv_clear(&command->plan.forwarded);
    code_fleet_params(RELEASER, &command->plan.params);
    hosts_clear(&command->files);
    strv_clear(&command->mca);
    strv_clear(&command->ignored);
    strv_clear(&command->env);
    char *texts[] = {command->rankfile,     command->appfile,  command->topology,
                     command->secret_file,  command->pid_file, command->dvm,
                     command->output_folder};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
}
