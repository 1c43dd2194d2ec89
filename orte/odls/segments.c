#include "orte/odls/segments.h"

#include <glob.h>
#include <unistd.h>

#include "opal/util/containers.h"
#include "opal/util/files.h"
#include "opal/util/text.h"

/* Open MPI 5 tells libpmix what to remove after it. MPICH has no way to tell anyone. */
#define PREFIX "/dev/shm/mpich_sh"

void segments_note(pid_t pid, strv_t *paths)
{
    char *name = xasprintf("/proc/%d/maps", pid), *maps = file_read(name, NULL);
    for (const char *at = maps; at && (at = strstr(at, " " PREFIX)); at++) {
        char *path = xstrndup(at + 1, strcspn(at + 1, "\n"));
        if (!strv_contains(paths, path))
            strv_add(paths, path);
        free(path);
    }
    free(maps);
    free(name);
}

/* Open MPI 4 tells libpmix too, but makes the file without waiting for its request to leave, so
 * one that is ended just then has told nobody. Its names hold a hash of the namespace. */
void segments_note_by_name(const char *nspace, strv_t *paths)
{
    unsigned hash;
    HASH_OAT(nspace, strlen(nspace), hash);
    char *pattern = xasprintf("/dev/shm/vader_segment.*.%u.%x.*", geteuid(), hash & ~0x8000U);
    glob_t found = {0};
    if (glob(pattern, GLOB_NOSORT, NULL, &found) == 0)
        strv_extend(paths, found.gl_pathv);
    globfree(&found);
    free(pattern);
}

void segments_remove(strv_t *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        unlink(paths->items[i]);
    strv_clear(paths);
}
