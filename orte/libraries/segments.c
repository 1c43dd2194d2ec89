#include "orte/libraries/segments.h"

#include <limits.h>
#include <unistd.h>

#include "opal/sys/files.h"
#include "opal/util/containers.h"
#include "opal/util/text.h"

#define FOLDER "/dev/shm/"

/* Open MPI tells libpmix what to remove after it. MPICH and UCX have no way to tell anyone. */
static void note_if_untold(const char *path, size_t length, strv_t *paths)
{
    static const char *const untold[] = {FOLDER "mpich_sh*", FOLDER "mpich_vci_*",
                                         FOLDER "ucx_shm_posix_*", NULL};
    char *copy = xstrndup(path, length);
    if (env_entry_matches_any(copy, untold) && !strv_contains(paths, copy))
        strv_add(paths, copy);
    free(copy);
}

static void note_mapped(pid_t pid, strv_t *paths)
{
    char *maps = proc_file_read(pid, "maps", NULL);
    for (const char *at = maps; at && (at = strstr(at, " " FOLDER)); at++)
        note_if_untold(at + 1, strcspn(at + 1, "\n"), paths);
    free(maps);
}

/* UCX fills a file with megabytes of zeros before it maps it. */
static void note_open(pid_t pid, strv_t *paths)
{
    strv_t links = find_files(xasprintf("/proc/%d/fd/*", pid));
    for (size_t i = 0; i < links.count; i++) {
        char path[PATH_MAX];
        ssize_t length = readlink(links.items[i], path, sizeof path);
        if (length > 0)
            note_if_untold(path, (size_t) length, paths);
    }
    strv_clear(&links);
}

void segments_note(pid_t pid, strv_t *paths)
{
    note_open(pid, paths);
    note_mapped(pid, paths);
}

static void note_matching(char *pattern, strv_t *paths)
{
    strv_t found = find_files(pattern);
    strv_extend(paths, found.items);
    strv_clear(&found);
}

/* Open MPI names its files by a hash of the namespace: version 4 of all of it, and version 5 of
 * what comes before the job's number. A rank may die before it has told libpmix of its file. */
void segments_note_by_name(const char *nspace, strv_t *paths)
{
    unsigned whole, family;
    size_t length = strcspn(nspace, "@");
    HASH_OAT(nspace, strlen(nspace), whole);
    HASH_OAT(nspace, length, family);
    unsigned job =
        (family >> 16 ^ family) << 16 | (uint16_t) strtoul(nspace + length + 1, NULL, 10);
    note_matching(xasprintf(FOLDER "vader_segment.*.%u.%x.*", geteuid(), whole & ~0x8000U), paths);
    note_matching(xasprintf(FOLDER "sm_segment.*.%u.%x.*", geteuid(), job), paths);
}

void segments_remove(strv_t *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        unlink(paths->items[i]);
    strv_clear(paths);
}
