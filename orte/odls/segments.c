#include "orte/odls/segments.h"

#include <unistd.h>

#include "opal/util/files.h"
#include "opal/util/text.h"

/* Open MPI tells libpmix what to remove after it. MPICH has no way to tell anyone. */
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

void segments_remove(strv_t *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        unlink(paths->items[i]);
    strv_clear(paths);
}
