#include "orte/iof/earlier.h"

#include <ctype.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "opal/sys/files.h"
#include "opal/util/text.h"
#include "orte/iof/label.h"

/* Whether only output can have such a name, whatever stands for the host: out.%h.%r, but not %h.%r.
 */
static bool is_distinctive(const char *pattern)
{
    const char *name = basename(pattern);
    bool has_word = false;
    for (const char *at = name; *at; at++)
        has_word |= isalpha((unsigned char) *at) && (at == name || at[-1] != '%');
    return has_word && strstr(name, "%r");
}

/* Links and devices are the user's way to send output elsewhere, and stay. */
static bool add_files(const earlier_t *earlier, const char *pattern, strv_t *files)
{
    bool has_output = false;
    const strv_t *hosts = is_distinctive(pattern) ? NULL : &earlier->hosts;
    strv_t candidates = find_files(label_glob(pattern));
    for (size_t i = 0; i < candidates.count; i++) {
        struct stat status;
        if (label_matches(pattern, candidates.items[i], hosts) &&
            lstat(candidates.items[i], &status) == 0 && S_ISREG(status.st_mode)) {
            strv_add(files, candidates.items[i]);
            has_output |= status.st_size > 0;
        }
    }
    strv_clear(&candidates);
    return has_output;
}

/* NULL with errno set. */
static char *make_folder(const char *base)
{
    for (unsigned number = 1;; number++) {
        char *path = xasprintf("%searlier.%u", base, number);
        if (mkdir(path, 0777) == 0)
            return path;
        free(path);
        if (errno != EEXIST)
            return NULL;
    }
}

static void remove_empty_parents(char *path, size_t base_length)
{
    for (char *slash; (slash = strrchr(path + base_length, '/'));) {
        *slash = '\0';
        if (rmdir(path) != 0)
            return;
    }
}

/* A file that both streams share is listed twice. */
static bool move_file(char *path, const char *base, const char *folder)
{
    char *target = absolute_path(folder, path + strlen(base));
    file_make_folders(target);
    bool ok = access(path, F_OK) != 0 || rename(path, target) == 0;
    if (ok)
        remove_empty_parents(path, strlen(base));
    free(target);
    return ok;
}

static bool move_files(earlier_t *earlier, const char *base, const strv_t *files)
{
    char *folder = make_folder(base);
    size_t moved = 0;
    while (folder && moved < files->count && move_file(files->items[moved], base, folder))
        moved++;
    if (moved < files->count)
        problem_set(&earlier->problem, STATUS_RUNTIME,
                    "cannot move an earlier job's output, %s, aside: %s; choose other names",
                    files->items[moved], strerror(errno));
    if (folder)
        strv_take(&earlier->folders, folder);
    return moved == files->count;
}

/* Files that are all empty may have been made for this job, with a mode or for a reader. */
static bool move_all_under(earlier_t *earlier, const char *base)
{
    strv_t files = {0};
    bool has_output = false;
    for (size_t i = 0; i < earlier->patterns.count; i++) {
        char *own_base = label_fixed_folder(earlier->patterns.items[i]);
        if (same_text(own_base, base))
            has_output |= add_files(earlier, earlier->patterns.items[i], &files);
        free(own_base);
    }
    bool ok = !has_output || move_files(earlier, base, &files);
    strv_clear(&files);
    return ok;
}

bool earlier_move(earlier_t *earlier)
{
    bool ok = true;
    for (size_t i = 0; ok && i < earlier->patterns.count; i++) {
        char *base = label_fixed_folder(earlier->patterns.items[i]);
        ok = move_all_under(earlier, base);
        free(base);
    }
    return ok;
}

void earlier_destroy(earlier_t *earlier)
{
    if (!earlier)
        return;
    strv_clear(&earlier->patterns);
    strv_clear(&earlier->hosts);
    strv_clear(&earlier->folders);
    free(earlier);
}
