#include "orte/odls/copy_list.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "opal/sys/files.h"
#include "opal/util/loop.h"
#include "opal/util/text.h"

#define LIST_FORMAT "%s.list"

static int open_list(const char *folder, int flags)
{
    char *path = xasprintf(LIST_FORMAT, folder);
    int fd = open(path, flags | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
    free(path);
    return fd;
}

bool copy_list_create(const char *folder)
{
    int fd = open_list(folder, O_WRONLY | O_CREAT | O_EXCL);
    return fd >= 0 && close(fd) == 0;
}

/* An entry is a state, a space, a name and a NUL. No program can set a file's ctime back. A
 * folder's changes with what is in it, so that is left out. Caller frees. */
static char *describe(const char *path, const char *name)
{
    struct stat now = {0};
    if (lstat(path, &now) == 0 && S_ISDIR(now.st_mode))
        return xasprintf("%ju %s", (uintmax_t) now.st_ino, name);
    return xasprintf("%ju,%jd,%jd.%ld,%jd.%ld %s", (uintmax_t) now.st_ino, (intmax_t) now.st_size,
                     (intmax_t) now.st_mtim.tv_sec, now.st_mtim.tv_nsec,
                     (intmax_t) now.st_ctim.tv_sec, now.st_ctim.tv_nsec, name);
}

bool copy_list_add(const char *folder, const char *name)
{
    char *path = absolute_path(folder, name), *entry = describe(path, name);
    int fd = open_list(folder, O_WRONLY | O_APPEND);
    bool ok = fd >= 0 && write_fully(fd, entry, strlen(entry) + 1);
    int error = errno;
    fd_close(&fd);
    free(entry);
    free(path);
    errno = error;
    return ok;
}

static strv_t take_entries(const char *folder)
{
    strv_t entries = {0};
    char *path = xasprintf(LIST_FORMAT, folder), *entry = NULL;
    FILE *in = fopen(path, "re");
    for (size_t room = 0; in && getdelim(&entry, &room, '\0', in) > 0;)
        strv_add(&entries, entry);
    if (in)
        fclose(in);
    unlink(path);
    free(entry);
    free(path);
    return entries;
}

static void remove_if_unchanged(const char *folder, const char *entry)
{
    const char *space = strchr(entry, ' ');
    if (!space) /* the disk was full */
        return;
    char *path = absolute_path(folder, space + 1), *now = describe(path, space + 1);
    if (same_text(now, entry))
        remove(path);
    free(now);
    free(path);
}

bool copy_list_remove_unchanged(const char *folder)
{
    strv_t entries = take_entries(folder);
    for (size_t i = entries.count; i-- > 0;)
        remove_if_unchanged(folder, entries.items[i]);
    strv_clear(&entries);
    return rmdir(folder) == 0 || errno == ENOENT;
}
