/* Reads --cache, and turns its folders into real paths. */
#include <errno.h>

#include "opal/sys/blocking.h"
#include "opal/util/text.h"
#include "orte/features/cache/cache.h"
#include "orte/hooks/hooks.h"
#include "orte/odls/mounts.h"
#include "orte/tools/cli/options.h"

static bool is_within(const char *path, const char *folder)
{
    const char *rest = after_prefix(path, folder);
    return rest && (!*rest || *rest == '/' || same_text(folder, "/"));
}

/* MPI libraries and the daemons write to these, or find the kernel there. */
static bool check_needed_folders(const char *given, const char *folder, problem_t *problem)
{
    const char *const needed[] = {"/dev/shm", "/proc", "/sys", "/tmp", getenv("TMPDIR")};
    for (size_t i = 0; i < COUNT_OF(needed); i++)
        if (needed[i] && is_within(needed[i], folder))
            return refuse(problem,
                          "cannot cache %s, as the ranks need the real %s; name only the folders "
                          "that they read",
                          given, needed[i]);
    return true;
}

static bool add_real_path(const char *given, strv_t *folders, problem_t *problem)
{
    struct stat status;
    call_note_path(given);
    char *folder = realpath(given, NULL);
    if (!folder)
        return refuse(problem, "cannot cache %s: %s; give its path on this host", given,
                      strerror(errno));
    strv_take(folders, folder);
    if (stat(folder, &status) != 0 || !S_ISDIR(status.st_mode))
        return refuse(problem, "cannot cache %s, as it is no folder; name the folder that it is in",
                      given);
    return check_needed_folders(given, folder, problem);
}

static bool is_inside_another(const strv_t *folders, const char *folder)
{
    for (size_t i = 0; i < folders->count; i++)
        if (is_within(folder, folders->items[i]) && !same_text(folder, folders->items[i]))
            return true;
    return false;
}

static bool resolve(command_t *command, problem_t *problem)
{
    cache_options_t *options = features_find(&command->submission.features, &cache_feature);
    if (!options)
        return true;
    strv_t real = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < options->folders.count; i++)
        ok = add_real_path(options->folders.items[i], &real, problem);
    strv_clear(&options->folders);
    for (size_t i = 0; i < real.count; i++)
        if (!is_inside_another(&real, real.items[i]) &&
            !strv_contains(&options->folders, real.items[i]))
            strv_add(&options->folders, real.items[i]);
    strv_clear(&real);
    return ok && (options->folders.count <= MOST_MOUNTS ||
                  refuse(problem, "--cache takes at most %d folders; name one that has them in it",
                         MOST_MOUNTS));
}

static bool add_folders(const use_t *use)
{
    strv_t folders = strv_split(use->values[0], ",");
    bool any = folders.count > 0;
    strv_extend(&((cache_options_t *) feature_options(use))->folders, folders.items);
    strv_clear(&folders);
    return any || refuse(use->problem, "%s needs the names of folders, with commas between",
                         use->spelling);
}

static const option_t options[] = {
    {"--cache", "DIR[,DIR...]", add_folders, .feature = &cache_feature, .common = true,
     .help = "read these folders once for all hosts; ranks see them read-only"},
    {0},
};

COMMAND_HOOKS(cache, .options = options, .heading = "Environment", .resolve = resolve)
