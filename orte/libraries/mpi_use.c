#include "orte/libraries/mpi_use.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#include "opal/sys/files.h"
#include "opal/util/loop.h"
#include "opal/util/text.h"
#include "orte/libraries/linkage.h"

/* Each name costs a search of PATH, which may be on a shared file system. */
enum { MOST_NAMES = 48, MOST_WORDS = 12, SCRIPT_BYTES = 16 << 10 };

typedef struct {
    char *text;
    bool is_run; /* and no mere argument */
} name_t;

typedef struct {
    const char *wdir;
    const strv_t *env;
    name_t names[MOST_NAMES]; /* of what may be programs; they grow as scripts are read */
    size_t count;
    bool has_filter; /* that writes to our stdout */
} search_t;

/* Only a variable at its start is expanded, as in $HOME/bin/app. */
static void add_name(search_t *search, const char *word, bool is_run)
{
    char variable[128] = "";
    int length = 0;
    if (sscanf(word, "${%127[A-Za-z0-9_]}%n", variable, &length) != 1)
        sscanf(word, "$%127[A-Za-z0-9_]%n", variable, &length);
    const char *value = length > 0 ? env_get(search->env, variable) : NULL;
    char *name = value ? xasprintf("%s%s", value, word + length) : xstrdup(word);
    bool is_new = *name && *name != '-' && search->count < MOST_NAMES;
    for (size_t i = 0; i < search->count; i++)
        is_new &= !same_text(search->names[i].text, name);
    if (is_new)
        search->names[search->count++] = (name_t){.text = name, .is_run = is_run};
    else
        free(name);
}

static bool is_option_with(const char *word, const char *letters)
{
    return *word == '-' && word[1] != '-' && strpbrk(word, letters);
}

/* These refuse a terminal. They write to stdout if they are told to, or are given no file. */
static bool runs_filter(char *const *words)
{
    static const char *const filters[] = {"gzip", "pigz", "bzip2", "pbzip2", "xz", "zstd",
                                          "lz4",  "lzip", "zip",   "tar",    NULL};
    while (words && *words && !env_entry_matches_any(basename(*words), filters))
        words++;
    if (!words || !*words)
        return false;
    bool is_told = false, has_file = false;
    for (char *const *word = words + 1; *word; word++) {
        if (**word == '>')
            return false;
        is_told |= same_text(*word, "-") || same_text(*word, "--stdout") ||
                   (is_option_with(*word, "c") && !strchr(*word, 'f'));
        has_file |= !strchr("-<2", **word) && !same_text(word[-1], "<");
    }
    return is_told || !has_file;
}

static bool starts_no_program(const char *word)
{
    static const char *const builtins[] = {
        "echo", "printf", "export", "cd",   "set",  "trap",   "[",      "[[",     "test", "for",
        "case", "esac",   "fi",     "done", "exit", "source", "module", "ulimit", "wait", NULL};
    return *word == '#' || env_entry_matches_any(word, builtins);
}

static bool precedes_program(const char *word)
{
    static const char *const words[] = {"exec", "env",   "time",  "if",   "then", "else",
                                        "do",   "while", "until", "nice", "{",    NULL};
    return strchr(word, '=') || *word == '-' || env_entry_matches_any(word, words);
}

/* Its program, any word that is a path, and any path that a variable is given. */
static void add_command(search_t *search, const char *command)
{
    strv_t words = strv_split(command, " \t\"'");
    search->has_filter |= runs_filter(words.items);
    bool is_program = true;
    for (size_t i = 0; i < words.count && !(is_program && starts_no_program(words.items[i])); i++) {
        const char *word = words.items[i], *equals = strchr(word, '=');
        if (strchr(word, '/') || (is_program && !precedes_program(word)))
            add_name(search, equals ? equals + 1 : word, is_program && !equals);
        is_program &= precedes_program(word);
    }
    strv_clear(&words);
}

static void add_script(search_t *search, const char *text)
{
    strv_t commands = strv_split(text, "\n;&|()");
    for (size_t i = 0; i < commands.count; i++)
        add_command(search, commands.items[i]);
    strv_clear(&commands);
}

char *shell_script_read(const char *path)
{
    char *text = xcalloc(SCRIPT_BYTES + 1, 1);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool is_read = fd >= 0 && read(fd, text, SCRIPT_BYTES) > 0;
    char *first_line = xstrndup(text, strcspn(text, "\n"));
    if (!is_read ||
        (fnmatch("#!*sh?( *)", first_line, FNM_EXTMATCH) != 0 && fnmatch("*.sh", path, 0) != 0))
        replace_text(&text, NULL);
    free(first_line);
    fd_close(&fd);
    return text;
}

/* A script may run a program by a path that only it can work out, as after a cd. */
static bool may_be_mpi_program(search_t *search, name_t name)
{
    char *path = linkage_find_program(name.text, search->wdir, search->env);
    if (!path)
        return name.is_run && strchr(name.text, '/');
    linkage_t linkage = linkage_of_file(path);
    bool is_mpi = linkage_reaches_mpi(&linkage, search->wdir, search->env);
    char *script = linkage.entries ? NULL : shell_script_read(path);
    if (script)
        add_script(search, script);
    free(script);
    linkage_clear(&linkage);
    free(path);
    return is_mpi;
}

bool command_needs_terminal(const strv_t *argv, const char *wdir, const strv_t *env)
{
    search_t search = {.wdir = wdir, .env = env, .has_filter = runs_filter(argv->items)};
    bool needs_one = false;
    for (size_t i = 0; i < MIN(argv->count, MOST_WORDS) && argv->items[i]; i++) {
        const char *word = argv->items[i], *next = argv->items[i + 1];
        needs_one |= next && after_prefix(basename(word), "python") && is_option_with(next, "IE");
        add_name(&search, word, false);
        if (next && argv->items[i + 2] && fnmatch("*sh", word, 0) == 0 && is_option_with(next, "c"))
            add_script(&search, argv->items[i += 2]);
    }
    for (size_t i = 0; i < search.count && !needs_one; i++)
        needs_one = may_be_mpi_program(&search, search.names[i]);
    for (size_t i = 0; i < search.count; i++)
        free(search.names[i].text);
    return needs_one && !search.has_filter;
}
