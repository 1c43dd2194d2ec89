#include "orte/libraries/cleared_environment.h"

#include <fnmatch.h>
#include <unistd.h>

#include "opal/sys/files.h"
#include "opal/util/text.h"
#include "orte/libraries/linkage.h"
#include "orte/libraries/mpi_use.h"

/* Patterns. Apptainer's -C implies -e, and short options may be run together. */
static const struct {
    const char *wrapper, *option;
    const char *before; /* the words that may come between the two */
} clearings[] = {
    {"env", "@(-|-i|--ignore-environment)", "-*"},
    {"bwrap", "--clearenv", "*"},
    {"ch-run", "--unset-env=@([*]|PMI*)", "*"},
    {"@(apptainer|singularity)", "@(--cleanenv|--containall|--compat|-*([a-zA-Z])[eC]*([a-zA-Z]))",
     "*"},
};

static bool matches(const char *pattern, const char *word)
{
    return fnmatch(pattern, word, FNM_EXTMATCH) == 0;
}

/* A program that merely needs the library, as ompi_info does, is none. */
static bool is_mpi_program(const char *path)
{
    linkage_t linkage = linkage_of_file(path);
    bool is = linkage_mentions(&linkage, "MPI_Init") || linkage_mentions(&linkage, "mpi_init_");
    linkage_clear(&linkage);
    return is;
}

static bool asks_for_usage(char *const *arguments)
{
    while (*arguments && !matches("@(-h|-V|?(-)-help|?(-)-version)", *arguments))
        arguments++;
    return *arguments != NULL;
}

/* The wrappers' own arguments are options, variables, folders and images. The first other program
 * decides, so `env -i ldd ./app` runs no MPI program. */
static bool runs_mpi_program(char *const *words, const char *wdir, const strv_t *env)
{
    static const char passed_over[] =
        "@(-*|*=*|*.sif|*.simg|?(*/)@(env|exec|nice|numactl|stdbuf|taskset|time|timeout))";
    for (; *words; words++) {
        char *path = matches(passed_over, *words) ? NULL : linkage_find_program(*words, wdir, env);
        bool is_program = path && file_allows(path, X_OK),
             is_mpi = is_program && is_mpi_program(path);
        free(path);
        if (is_program)
            return is_mpi && !asks_for_usage(words + 1);
    }
    return false;
}

static char *find_in_words(char *const *words, const char *wdir, const strv_t *env)
{
    for (char *const *wrapper = words; wrapper && *wrapper; wrapper++)
        for (size_t i = 0; i < COUNT_OF(clearings); i++) {
            if (!matches(clearings[i].wrapper, basename(*wrapper)))
                continue;
            char *const *option = wrapper + 1;
            while (*option && !matches(clearings[i].option, *option) &&
                   matches(clearings[i].before, *option))
                option++;
            if (*option && matches(clearings[i].option, *option) &&
                runs_mpi_program(option + 1, wdir, env))
                return xasprintf("%s %s", basename(*wrapper), *option);
        }
    return NULL;
}

/* `arguments` stand for $@. */
static char *find_in_script(const char *text, char *const *arguments, const char *wdir,
                            const strv_t *env)
{
    char *found = NULL;
    strv_t commands = strv_split(text, "\n;&|()");
    for (size_t i = 0; i < commands.count && !found; i++) {
        strv_t written = strv_split(commands.items[i], " \t\"'"), words = {0};
        for (size_t j = 0; j < written.count && *written.items[j] != '#'; j++)
            if (same_text(written.items[j], "$@"))
                strv_extend(&words, arguments);
            else
                strv_add(&words, written.items[j]);
        found = find_in_words(words.items, wdir, env);
        strv_clear(&words);
        strv_clear(&written);
    }
    strv_clear(&commands);
    return found;
}

char *command_find_clearing(const strv_t *argv, const char *wdir, const strv_t *env)
{
    char *const *words = argv->items;
    if (argv->count > 2 && matches("*sh", words[0]) && matches("-*([a-z])c", words[1]))
        return find_in_script(words[2], words + MIN(argv->count, 4), wdir, env);
    char *found = find_in_words(words, wdir, env);
    char *path = found ? NULL : linkage_find_program(words[0], wdir, env),
         *script = path ? shell_script_read(path) : NULL;
    if (script)
        found = find_in_script(script, words + 1, wdir, env);
    free(script);
    free(path);
    return found;
}

static bool has_mpi_library(pid_t pid)
{
    char *maps = proc_file_read(pid, "maps", NULL);
    bool has = maps && (strstr(maps, "/libmpi.so") || strstr(maps, "/libmpich.so"));
    free(maps);
    return has;
}

/* A program that sets its title, as with setproctitle, overwrites what /proc shows of its
 * environment. So anything but a list of variables proves nothing. */
static bool lacks_variables(const strv_t *env)
{
    static const char *const ways_to_us[] = {"PMIX_NAMESPACE", "PMI_FD", "PMI_PORT", NULL};
    for (size_t i = 0; i < env->count; i++)
        if (!strchr(env->items[i], '=') || env_entry_matches_any(env->items[i], ways_to_us))
            return false;
    return true;
}

/* ldd has the loader map a program's libraries, and list them in place of running it. */
static bool would_run_alone(pid_t pid)
{
    strv_t env = {0}, argv = {0};
    bool would = proc_entries_read(pid, "environ", &env) && lacks_variables(&env) &&
                 !env_get(&env, "LD_TRACE_LOADED_OBJECTS") &&
                 proc_entries_read(pid, "cmdline", &argv) && argv.count > 0 &&
                 !asks_for_usage(argv.items + 1);
    strv_clear(&env);
    strv_clear(&argv);
    return would;
}

/* A process shows no variables either while it exits or calls exec, but then it has no library. */
bool process_is_cut_off(pid_t pid)
{
    return has_mpi_library(pid) && would_run_alone(pid) && has_mpi_library(pid);
}
