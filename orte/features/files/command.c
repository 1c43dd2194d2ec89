/* From the options to a list of files. */
#include "orte/features/files/files.h"
#include "orte/hooks/hooks.h"
#include "orte/tools/cli/options.h"

#include <errno.h>
#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

#include "opal/sys/blocking.h"
#include "opal/sys/children.h"
#include "opal/sys/files.h"
#include "opal/util/bounds.h"
#include "opal/util/log.h"
#include "opal/util/text.h"

typedef struct {
    const char *path;
    UT_hash_handle hh; /* by name */
} taken_name_t;

typedef struct {
    files_options_t *options;
    taken_name_t *names;
} list_t;

static bool look_up(const char *path, struct stat *status)
{
    call_note_path(path);
    return stat(path, status) == 0;
}

static bool is_same_file(const char *one, const char *other)
{
    struct stat a, b;
    return look_up(one, &a) && look_up(other, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static bool add(list_t *list, const char *path, const char *name, problem_t *problem)
{
    files_options_t *options = list->options;
    taken_name_t *taken;
    HASH_FIND_STR(list->names, name, taken);
    if (taken)
        return is_same_file(taken->path, path) ||
               refuse(problem, "%s and %s would both be preloaded as %s; rename one", taken->path,
                      path, name);
    if (options->count == MAX_PRELOADED_FILES)
        return refuse(
            problem,
            "there are more than the limit of %d files to preload; send an archive instead",
            MAX_PRELOADED_FILES);
    preloaded_file_t *file = APPEND(options->files, options->count);
    *file = (preloaded_file_t){xstrdup(path), xstrdup(name)};
    taken = xmemdup(&(taken_name_t){.path = file->path}, sizeof *taken);
    HASH_ADD_KEYPTR(hh, list->names, file->name, strlen(file->name), taken);
    return true;
}

static bool check_entry(const FTSENT *entry, problem_t *problem)
{
    bool is_plain = entry->fts_info == FTS_F || entry->fts_info == FTS_D;
    if (is_plain && file_allows(entry->fts_path, R_OK))
        return true;
    const char *why = is_plain                         ? strerror(errno)
                      : entry->fts_info == FTS_SLNONE  ? "it is a link to nothing"
                      : entry->fts_info == FTS_DC      ? "it is a link to a folder that holds it"
                      : entry->fts_info == FTS_DEFAULT ? "it is neither a file nor a folder"
                                                       : strerror(entry->fts_errno);
    return refuse(problem, "cannot preload %s: %s", entry->fts_path, why);
}

/* Links are followed, since what they lead to need not be on the other hosts. */
static bool add_tree(list_t *list, char *path, const char *name, problem_t *problem)
{
    call_note_path(path);
    FTS *tree = fts_open((char *[]){path, NULL}, FTS_LOGICAL, NULL);
    bool ok = tree || refuse(problem, "cannot preload %s: %s", path, strerror(errno));
    for (const FTSENT *entry; ok && (entry = fts_read(tree));) {
        const char *below = entry->fts_path + MIN(strlen(path), entry->fts_pathlen);
        below += strspn(below, "/");
        char *whole = xasprintf("%s%s%s", name, *name && *below ? "/" : "", below);
        ok = entry->fts_info == FTS_DP || (check_entry(entry, problem) &&
                                           (!*whole || add(list, entry->fts_path, whole, problem)));
        if (entry->fts_info == FTS_F)
            list->options->bytes += (uint64_t) entry->fts_statp->st_size;
        free(whole);
    }
    if (tree)
        fts_close(tree);
    return ok;
}

/* A path below mpirun's folder is kept, and of any other only the last part. */
static char *name_for(const char *given)
{
    strv_t parts = strv_split(given, "/"), kept = {0};
    bool is_below = *given != '/' && !strv_contains(&parts, "..");
    for (size_t i = 0; i < parts.count; i++)
        if ((is_below || i + 1 == parts.count) && !same_text(parts.items[i], ".") &&
            !same_text(parts.items[i], ".."))
            strv_add(&kept, parts.items[i]);
    char *name = strv_join(&kept, "/");
    strv_clear(&kept);
    strv_clear(&parts);
    return name;
}

/* Where a rank on the launch host would find it, or NULL. */
static char *find_program(const program_t *program)
{
    const char *name = program->argv.items[0], *own = env_get(&program->env, "PATH");
    char *all = xasprintf("%s:%s:.", program->path ? program->path : "",
                          own              ? own
                          : getenv("PATH") ? getenv("PATH")
                                           : "");
    strv_t folders = strv_split(strchr(name, '/') ? "." : all, ":");
    char *found = NULL;
    for (size_t i = 0; !found && i < folders.count; i++) {
        char *folder = absolute_path(program->wdir, folders.items[i]),
             *path = absolute_path(folder, name);
        struct stat status;
        if (look_up(path, &status) && S_ISREG(status.st_mode))
            found = xstrdup(path);
        free(path);
        free(folder);
    }
    strv_clear(&folders);
    free(all);
    return found;
}

static bool add_program(list_t *list, const program_t *program, problem_t *problem)
{
    const char *name = program->argv.items[0];
    char *path = find_program(program);
    bool ok = path ? add_tree(list, path, basename(name), problem)
                   : fail_with(problem, STATUS_NOT_FOUND,
                               "cannot find %s to preload it; give its path on this host", name);
    free(path);
    return ok;
}

static bool is_among_files(const list_t *list, const char *program)
{
    char *name = name_for(program);
    taken_name_t *taken;
    HASH_FIND_STR(list->names, name, taken);
    free(name);
    return taken && *program != '/' && !strstr(program, "../");
}

/* A program that is not sent is still found where the user has named it. */
static void start_among_files(const list_t *list, program_t *program)
{
    char **name = &program->argv.items[0];
    if (program->wdir_given) {
        log_notice("because of -wdir, %s does not start beside the preloaded files; they are in "
                   "$ROLLCALL_PRELOAD_DIR",
                   *name);
        return;
    }
    program->starts_among_preloads = true;
    if (program->is_preloaded || is_among_files(list, *name) ||
        (!strchr(*name, '/') && child_program_exists(*name, getenv("PATH"))))
        return;
    char *path = strchr(*name, '/') ? absolute_path(program->wdir, *name) : find_program(program);
    if (path)
        replace_text(name, path);
    free(path);
}

static bool resolve(command_t *command, problem_t *problem)
{
    list_t list = {.options = features_find(&command->submission.features, &files_feature)};
    if (!list.options)
        return true;
    const job_spec_t *spec = &command->submission.spec;
    bool ok = true;
    for (size_t i = 0; ok && i < list.options->given.count; i++) {
        char *path = absolute_path(NULL, list.options->given.items[i]),
             *name = name_for(list.options->given.items[i]);
        ok = add_tree(&list, path, name, problem);
        free(name);
        free(path);
    }
    for (size_t i = 0; ok && i < spec->segment_count; i++) {
        program_t *program = &spec->segments[i].program;
        ok = !program->is_preloaded || add_program(&list, program, problem);
        if (list.options->given.count > 0)
            start_among_files(&list, program);
    }
    HASH_DESTROY(list.names, free);
    return ok;
}

static bool set_preload_binary(const use_t *use)
{
    use->segment->program.is_preloaded = true;
    return enable_feature(use);
}

static bool add_preload_files(const use_t *use)
{
    strv_t paths = strv_split(use->values[0], ",");
    bool any = paths.count > 0;
    files_options_t *options = feature_options(use);
    strv_extend(&options->given, paths.items);
    strv_clear(&paths);
    return any ||
           refuse(use->problem, "%s needs the names of files, with commas between", use->spelling);
}

static void show_progress(void *front, message_t *message)
{
    if (isatty(STDERR_FILENO))
        fprintf(stderr, "\r%s%s\033[K", *message->text ? "mpirun: " : "", message->text);
}

static const handler_t from_head[] = {{MSG_PRELOADING, show_progress}, {0}};

static const option_t rows[] = {
    {"--preload-binary -s", "", set_preload_binary, .feature = &files_feature,
     .help = "send the program to the hosts, and run that copy"},
    {"--preload-files", "LIST", add_preload_files, .feature = &files_feature,
     .help = "send these files to the hosts, and start the ranks beside them"},
    {0},
};

COMMAND_HOOKS(files, .options = rows, .heading = "Environment", .resolve = resolve,
              .from_head = from_head)
