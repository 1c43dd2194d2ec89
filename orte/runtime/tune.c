#include "orte/runtime/tune.h"

#include <strings.h>

#include "opal/sys/files.h"
#include "opal/util/text.h"
#include "orte/runtime/forwarding.h"

typedef struct {
    const char *path;
    tuned_fn *take;
    void *context;
    strv_t *env;
} tune_file_t;

static bool is_option(const char *word, const char *name)
{
    return *word == '-' && strcasecmp(word + 1 + (word[1] == '-'), name) == 0;
}

static void take_setting(const tune_file_t *file, const char *name, const char *value,
                         size_t number)
{
    char *pair = xasprintf("%s=%s", name, value);
    file->take(file->context, pair, file->path, number);
    free(pair);
}

/* Returns how many words it took, or 0. */
static size_t read_option(const tune_file_t *file, char *const *words, size_t number,
                          problem_t *problem)
{
    if (is_option(words[0], "x") && words[1])
        return export_variable(file->env, words[1], problem) ? 2 : 0;
    bool is_mca =
        is_option(words[0], "mca") || is_option(words[0], "omca") || is_option(words[0], "prtemca");
    if (!is_mca || !words[1] || !words[2] || strchr(words[1], '='))
        return refuse(problem, "expected -x NAME[=VALUE] or --mca NAME VALUE at \"%s\"", words[0]);
    take_setting(file, words[1], words[2], number);
    return 3;
}

static bool read_line(void *context, char *line, size_t number, problem_t *problem)
{
    const tune_file_t *file = context;
    if (*line != '-') {
        assignment_t setting;
        if (!assignment_parse(line, &setting, problem))
            return false;
        take_setting(file, setting.name, setting.value, number);
        return true;
    }
    strv_t words = {0};
    bool ok = split_words(line, &words) || refuse(problem, "a quote is left open in \"%s\"", line);
    for (size_t i = 0, taken = 0; ok && i < words.count; i += taken)
        ok = (taken = read_option(file, words.items + i, number, problem)) > 0;
    strv_clear(&words);
    return ok;
}

bool tune_read(const char *paths, tuned_fn *take, void *context, strv_t *env, problem_t *problem)
{
    strv_t files = strv_split(paths, ",");
    bool ok = true;
    for (size_t i = 0; ok && i < files.count; i++)
        ok = lines_read(
            files.items[i], "tune file", read_line,
            &(tune_file_t){.path = files.items[i], .take = take, .context = context, .env = env},
            problem);
    strv_clear(&files);
    return ok;
}
